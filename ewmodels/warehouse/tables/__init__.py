"""Every table, declared once."""

import importlib
import pkgutil
from functools import cache

from ewmodels.warehouse.declaration import Table


@cache
def all_tables() -> dict[str, Table]:
    """The tables that this package's modules declare, by name."""
    modules = [importlib.import_module(f"{__name__}.{module.name}") for module in pkgutil.iter_modules(__path__)]
    return {value.name: value for module in modules for value in vars(module).values() if isinstance(value, Table)}

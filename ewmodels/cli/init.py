"""Create a site: a folder with a commented ew.toml."""

import argparse
import tomllib
from pathlib import Path
from typing import Any

from ewmodels.errors import UserError
from ewmodels.site import Site


def arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("folder", metavar="DIR", type=Path)
    parser.add_argument("--source", metavar="KIND=PATH", type=_pair, action="append", required=True, help="an export")
    parser.add_argument("--set", metavar="KEY=VALUE", type=_pair, action="append", default=[], help="a setting")


def execute(args: argparse.Namespace) -> None:
    sources: dict[str, Any] = {}
    for kind, path in args.source:
        name = f"{kind}{len(sources) + 1}" if kind in sources else kind
        address = "://" in path or path.startswith("jdbc:")
        if not address and not Path(path).expanduser().exists():
            raise UserError(f"{path} does not exist. Give the path of the {kind} export.")
        sources[name] = {"kind": kind, "path": path if address else str(Path(path).expanduser().resolve())}
    values: dict[str, Any] = {"sources": sources}
    for key, text in args.set:
        *parents, name = key.split(".")
        section = values
        for parent in parents:
            section = section.setdefault(parent, {})
        section[name] = _value(text)
    site = Site.create(args.folder, values)
    print(f"Wrote {site.settings.file}. Next: cd {args.folder} && ew check && ew ingest")


def _pair(text: str) -> tuple[str, str]:
    key, equals, value = text.partition("=")
    if not (key and equals and value):
        raise argparse.ArgumentTypeError(f"{text!r} needs the form NAME=VALUE")
    return key.strip(), value.strip()


def _value(text: str) -> Any:
    """Read a TOML value, or else take the text as it is."""
    try:
        return tomllib.loads(f"value = {text}")["value"]
    except tomllib.TOMLDecodeError:
        return text

"""DataFrames of a declared table from a few lines of CSV."""

import io
import textwrap

import pyarrow as pa
from pyarrow import csv

from ewmodels.warehouse.store import conform


def frame(spark, table, text):
    """Times with no zone are UTC. Columns left out are empty."""
    text = textwrap.dedent(text).strip() + "\n"
    as_text = csv.ConvertOptions(column_types=dict.fromkeys(table.names, pa.string()), strings_can_be_null=True)
    return conform(spark.createDataFrame(csv.read_csv(io.BytesIO(text.encode()), convert_options=as_text)), table)

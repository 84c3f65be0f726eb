"""Steps on DataFrames that several loads take."""

import uuid
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import reduce

from pyspark.sql import DataFrame

from adfmig_ci.tsql.names import string


def union(frames: Iterable[DataFrame]) -> DataFrame:
    """By the columns' names. There must be a frame."""
    return reduce(lambda rows, more: rows.unionByName(more), frames)


def below_header(header: str, lines: DataFrame) -> DataFrame:
    """In one partition each, so that the order holds."""
    return lines.sparkSession.range(1).selectExpr(string(header)).coalesce(1).union(lines.coalesce(1))


@contextmanager
def as_view(rows: DataFrame) -> Iterator[str]:
    """A name by which SQL can read them."""
    rows.createTempView(view := f"adfmig_{uuid.uuid4().hex}")
    try:
        yield view
    finally:
        rows.sparkSession.sql(f"DROP VIEW {view}")

"""Keeps a shadow's computed table names in its own catalog. `cutover` imports this, so it needs no Spark.

The translator refuses a third part by itself. SQL that 0.1.0 stored does not, nor need SQL that people edit.
"""

import re
from typing import Any

from adfmig_ci.tsql.names import quoted

# As the translator starts a name that dynamic SQL puts together, also inside a literal.
_COMPUTED = re.compile(r"(IDENTIFIER\(\\*')(?=`\\*' \|\| replace\()")


def pinned(sql: str, catalog: str) -> str:
    """A computed name that brings a catalog of its own then has four parts, and fails."""
    return _COMPUTED.sub(lambda found: f"{found[1]}{quoted(catalog)}.", sql)


class Confined:
    """Stands for the Spark session in a shadow's notebook, where SQL may be translated as it runs."""

    def __init__(self, spark: Any) -> None:
        self._spark = spark

    def __getattr__(self, name: str) -> Any:
        return getattr(self._spark, name)

    def sql(self, text: str, args: Any = None) -> Any:
        if _COMPUTED.search(text):
            text = pinned(text, self._spark.catalog.currentCatalog())
        return self._spark.sql(text, args=args)

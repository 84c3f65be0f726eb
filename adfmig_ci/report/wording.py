"""Phrases that the views share."""

from collections.abc import Sequence

_DECLARE = "List any that is under `synapse_linked_services` in adfmig.yml."
UNDECIDED = {
    "hidden-host": f"Git does not show where these SQL linked services lead: it may be Synapse. {_DECLARE}",
    "azure-sql-host": f"These look like Azure SQL, but a former SQL DW looks the same. {_DECLARE}",
}


def counted(count: int, noun: str) -> str:
    plural = f"{noun[:-1]}ies" if noun.endswith("y") else f"{noun}es" if noun.endswith("ch") else f"{noun}s"
    return f"{count:,} {noun if count == 1 else plural}"


def some(names: Sequence[str], most: int, between: str = ", ") -> str:
    return between.join(names[:most]) + f" and {len(names) - most:,} more" * (len(names) > most)


def late_share(count: int) -> str:
    """A sentence to follow the totals."""
    verb = "is" if count == 1 else "are"
    return f" Of the migrated, {count:,} {verb} translated at run time." if count else ""

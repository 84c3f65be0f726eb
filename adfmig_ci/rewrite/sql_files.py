"""The SQL that a branch holds under `databricks/`: procedures, and the definitions of the tables in use."""

from collections.abc import Collection, Iterator
from typing import NamedTuple

from adfmig_ci.discovery.routes import Database
from adfmig_ci.generated import DatabricksFiles, procedure_file, table_file, widgets_of
from adfmig_ci.redaction import holds_secret
from adfmig_ci.report.model import Note
from adfmig_ci.report.wording import counted, some
from adfmig_ci.rewrite.context import Context
from adfmig_ci.rewrite.replacement import Replacement
from adfmig_ci.rewrite.routines import LISTS
from adfmig_ci.rewrite.stamps import is_untouched, stamped
from adfmig_ci.tsql.names import Name

# No query on sys.sql_modules: SSMS cuts a long result short, and what is left of a procedure may well parse.
_EXTRACT = (
    "Script them out of Synapse (in SSMS: Tasks, Generate Scripts), commit the .sql file, and migrate again."
)
Named = tuple[Database, Name]


class SqlFiles(NamedTuple):
    files: dict[str, bytes]  # new or changed
    notes: list[Note]


def sql_files(replacements: Collection[Replacement], context: Context) -> SqlFiles:
    called = [
        *((each.database, name) for each in replacements for name in each.procedures),
        *_now_translatable(context),
    ]
    procedures = {
        (db, each) for db, name in set(called) for each in context.procedures.with_callees(db, name)
    }
    tables = {(each.database, name) for each in replacements for name in each.tables}
    files = {
        procedure_file(database.key, name): context.procedures.content(database, name)
        for database, name in sorted(procedures, key=str)
    }
    undefined = set()
    for database, name in sorted(tables, key=str):
        file = table_file(database.key, name)
        existing = context.factory.files.get(file)
        if (existing is None or is_untouched(existing)) and (text := _definition(database, name, context)):
            files[file] = stamped(text, like=existing)
        elif existing is None:
            undefined.add(str(name))
    sourceless = {
        str(name)
        for database, name in procedures
        if context.procedures.source(database, name).original is None
    }
    notes = _notes(len({name for _, name in tables}), sorted(undefined), sorted(sourceless))
    return SqlFiles(
        {file: raw for file, raw in files.items() if raw != context.factory.files.get(file)}, list(notes)
    )


def _definition(database: Database, name: Name, context: Context) -> str | None:
    """None unless one script settles it. A dataset's schema will not do: it shows no default or identity."""
    script = context.schema(database).table_script(name)
    return f"{script};" if script and not holds_secret(script) else None


def _now_translatable(context: Context) -> Iterator[Named]:
    """The scaffolds of earlier migrations whose source has come since, and fits every call."""
    databricks = DatabricksFiles(context.factory)
    fits: dict[Named, bool] = {}
    for pipeline in context.factory.all("pipeline"):
        for activity in filter(databricks.run_by, pipeline.activities):
            key, names = databricks.procedures(activity)
            if not databricks.scaffolds(activity) and all(name.schema != LISTS for name in names):
                continue
            database, widgets = context.database(key), widgets_of(activity)
            given = str(widgets.get("arguments", "")).replace(",", " ").split()
            for name in names:
                source = context.procedures.source(database, name)
                misfits = "procedure" in widgets and name == names[0] and source.misfits(given)
                fits[database, name] = fits.get((database, name), True) and not (source.why_not or misfits)
    yield from (procedure for procedure, is_fit in fits.items() if is_fit)


def _notes(tables: int, undefined: list[str], sourceless: list[str]) -> Iterator[Note]:
    if tables:
        yield Note(
            "tables",
            f"The rewritten activities use {counted(tables, 'table')}. Before they go live, each must be in"
            " the catalog with its rows. `adfmig-ci cutover` writes a backfill that creates and fills them.",
        )
    if undefined:
        yield Note(
            "tables-undefined",
            f"`databricks/tables/` does not define {some(undefined, 10)}: their CREATE scripts are not in"
            " `sql_sources`, disagree, or are refused.",
        )
    if sourceless:
        yield Note(
            "procedures-missing",
            f"`sql_sources` lacks {counted(len(sourceless), 'routine')}: {some(sourceless, 10)}. {_EXTRACT}",
        )

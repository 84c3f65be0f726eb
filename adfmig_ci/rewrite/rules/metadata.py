"""GetMetadata on a table: pattern B, on the catalog's information schema."""

from adfmig_ci.discovery.uses import Use
from adfmig_ci.factory import values
from adfmig_ci.report.model import SqlChange
from adfmig_ci.rewrite.bindings import Bindings
from adfmig_ci.rewrite.context import Context, database_of
from adfmig_ci.rewrite.datasets import table_dataset, table_reference
from adfmig_ci.rewrite.holds import Hold, allow_only, require_spelling
from adfmig_ci.rewrite.replacement import Replacement
from adfmig_ci.rewrite.targets import helper_call, suits_helper
from adfmig_ci.tsql.names import parse_name

TYPES = ("GetMetadata",)

# Translated definitions record each column's T-SQL type as its comment, since one Databricks type stands for
# several. ADF's names are those of .NET.
_TYPE = r"""CASE
        WHEN comment = 'tinyint' THEN 'Byte'
        WHEN comment = 'uniqueidentifier' THEN 'Guid'
        WHEN comment RLIKE '^time\\b' THEN 'TimeSpan'
        WHEN comment RLIKE '^datetimeoffset' THEN 'DateTimeOffset'
        ELSE map(
          'boolean', 'Boolean', 'smallint', 'Int16', 'int', 'Int32', 'bigint', 'Int64',
          'decimal', 'Decimal', 'float', 'Single', 'double', 'Double', 'string', 'String',
          'date', 'DateTime', 'timestamp', 'DateTime', 'binary', 'Byte[]'
        )[regexp_extract(lower(full_data_type), '^[a-z]+', 0)]
      END"""
_COLUMNS = f"collect_list(struct(ordinal_position, column_name AS name, {_TYPE} AS type))"
_FIELDS = {
    "exists": "'exists', true",
    "columnCount": "'columnCount', count(*)",
    "structure": f"'structure', transform(array_sort({_COLUMNS}), c -> struct(c.name, c.type))",
}
_STATEMENT = """\
SELECT CASE
    WHEN count(*) > 0 THEN to_json(named_struct({fields}))
    ELSE {otherwise}
  END
FROM information_schema.columns
WHERE table_schema = lower(coalesce(nullif(from_json(:args, 'array<string>')[0], ''), 'dbo'))
  AND table_name = lower(from_json(:args, 'array<string>')[1])"""


def rewrite(use: Use, context: Context) -> Replacement:
    database, settings = database_of(use), use.activity.settings
    allow_only(settings, ("dataset", "fieldList"), "GetMetadata")
    fields = settings.get("fieldList")
    for field in fields if isinstance(fields, list) else ():
        require_spelling(field, _FIELDS)
    if not isinstance(fields, list) or not fields or not all(str(field) in _FIELDS for field in fields):
        raise Hold("It asks for a field that a table does not have", next_step="Correct its field list.")
    if not suits_helper(use.activity):
        raise Hold("It is a GetMetadata with a secure or computed policy")
    dataset = table_dataset(context.factory, settings.get("dataset"), "dataset")
    bindings, tables = Bindings(use, context.samples), set()
    if fixed := values.fixed_text(table_reference(dataset)):
        tables = {name := parse_name(fixed)}
        names = [values.literal(name.schema), values.literal(name.name)]
    elif table := dataset.value("table"):
        names = [dataset.value("schema") or values.literal(""), table]
    else:
        raise Hold(
            "Its dataset computes a tableName", next_step="Give the dataset a schema and a table instead."
        )
    for each in names:
        bindings.add(each)
    # A missing table fails the activity, unless it asks whether the table exists.
    missing = "'{\"exists\":false}'" if "exists" in fields else "raise_error('The table does not exist.')"
    statement = _STATEMENT.format(
        fields=", ".join(_FIELDS[each] for each in dict.fromkeys(fields)), otherwise=missing
    )
    target = helper_call(use.activity, database, statement, bindings.args(), None)
    change = SqlChange(f"-- GetMetadata: {', '.join(fields)}", statement)
    return Replacement("B", target, database, tables=tables, sql=[change])

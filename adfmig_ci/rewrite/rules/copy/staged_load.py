"""A staged load: the original Copy fills staging, and Databricks loads that."""

from collections.abc import Iterator

from adfmig_ci.factory import values
from adfmig_ci.factory.documents import Json, entries, member
from adfmig_ci.generated import STAGED
from adfmig_ci.report.model import Note
from adfmig_ci.rewrite.holds import Hold, fixed_object
from adfmig_ci.rewrite.replacement import Replacement
from adfmig_ci.rewrite.rules.copy import mappings, table_sink, warehouse
from adfmig_ci.rewrite.rules.copy.ends import Copy, Side
from adfmig_ci.rewrite.rules.copy.settings import as_json
from adfmig_ci.rewrite.rules.copy.steps import STAGING, moved_copy, on_warehouse
from adfmig_ci.rewrite.staged.child import Child, Work, beside_staging, found, output_of
from adfmig_ci.runtime.conversions import Conversion
from adfmig_ci.runtime.mappings import NOT_IN_PARQUET_NAMES, conversion_of, ends
from adfmig_ci.tsql.definitions import Column

_NAMES = Note(
    "column-names",
    "It has no fixed mappings, and ADF stages no column whose name has a space or one of ,;{}()=."
    " The Copy fails if the source has such a column, until it is mapped.",
)


def rewrite(copy: Copy, child: Child) -> Replacement:
    source, given = fixed_object(copy.settings, "source"), copy.settings.get("translator")
    if member(source, "storeSettings", "deleteFilesAfterCompletion"):
        raise Hold("It deletes its source files, which must wait until their rows are loaded")
    is_text = copy.source.dataset.resource.type == "DelimitedText"
    sink = table_sink.sink(copy, Side({}), is_text=is_text, is_staged=True)
    translator = mappings.fixed(given)
    onward, chosen = mappings.into_staging(translator or {}, is_text, "tableOption" in sink.widgets)
    staged = [Column(end["name"], kind) for _, end in ends(onward) if (kind := mappings.interim(end))]
    conversion = conversion_of(translator or {})
    if len(staged) < len(chosen) or not chosen:  # ADF converts only what is mapped with a type
        Conversion.of(conversion).require_known()
    is_by_name = translator is not None and not chosen
    known = mappings.declared(copy.source.dataset.resource) if is_by_name else staged
    mappings.require_rules(known, sink.columns, chosen, conversion)
    is_own_reader = table_sink.reads_files_itself(copy)
    parquet = _parquet_sink(source, keeps_names=is_own_reader)
    stage = moved_copy(
        copy,
        child,
        {"sink": parquet},
        given if translator is None else values.all_escaped(onward),
        child.staging(),
    )
    plain = copy.on_notebook(
        sink._replace(notes=[*sink.notes, *(() if chosen else _unmapped_names(copy, sink))])
    )
    plain, result = plain._replace(lacks={"fileswritten"}), output_of(stage.name)
    name, about = "Load rows", "Loads them into the catalog."
    try:
        if copy.context.settings.compute == "warehouse":
            if is_own_reader and not copy.source.dataset.value("location", "fileName"):
                raise warehouse.NotPlain("it must pass over hidden files, as Synapse did")
            plain = plain._replace(target=warehouse.load(copy, sink, staged, chosen, conversion))
            load = on_warehouse(plain, child, found("url"), f"coalesce({result}?.rowsCopied, 0)")
            return child.replacing(plain, STAGED, [stage, Work(name, about, load)], result)
    except warehouse.NotPlain as why:
        plain = plain._replace(notes=[*plain.notes, why.note])
    own = mappings.widgets(chosen, conversion) | {
        "translator": child.parameters.inside(as_json(given), "translator") if translator is None else None,
        "staged": values.expression(f"string({result})"),
        "logUrl": beside_staging() if "logUrl" in sink.widgets else None,
        "loadedBySynapse": "true" if is_own_reader else None,
        "loadId": values.expression("pipeline().RunId") if child.retries else None,
    }
    load = child.notebook(plain.target, own | STAGING)
    return child.replacing(plain, STAGED, [stage, Work(name, about, load)], f"{output_of(name)}.runOutput")


def _parquet_sink(source: Json, keeps_names: bool) -> Json:
    """Names that ADF makes up cannot collide, as a.csv and a.txt would."""
    behaviour = {"copyBehavior": "PreserveHierarchy" if keeps_names else "FlattenHierarchy"}
    store = {"type": "AzureBlobFSWriteSettings"} | (
        behaviour if member(source, "storeSettings") is not None else {}
    )
    return {"type": "ParquetSink", "storeSettings": store, "formatSettings": {"type": "ParquetWriteSettings"}}


def _unmapped_names(copy: Copy, sink: Side) -> Iterator[Note]:
    added = entries(copy.settings, "source", "additionalColumns")
    own = [str(each.get("name")) for each in entries(copy.source.dataset.resource.properties, "schema")]
    # A dataset with parameters shows the columns of only one of its sources.
    is_shown = own and not (sink.columns and copy.source.dataset.resource.parameters)
    names = [str(each.get("name")) for each in added] + (
        own if is_shown else [c.name for c in sink.columns or ()]
    )
    if unfit := next(filter(NOT_IN_PARQUET_NAMES.search, names), None):
        raise Hold(
            "It has no mappings, and a column's name cannot be staged",
            unfit,
            "Import its mappings in ADF Studio.",
        )
    if not sink.columns:
        yield _NAMES

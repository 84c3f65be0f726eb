"""One file for each procedure or function: its translation, or a scaffold that fails until it is written."""

import hashlib
import json
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import NamedTuple

from adfmig_ci.discovery.routes import Database
from adfmig_ci.discovery.services import UNKNOWN
from adfmig_ci.factory.model import Factory
from adfmig_ci.generated import procedure_file
from adfmig_ci.redaction import holds_secret, redact
from adfmig_ci.report.model import Reason
from adfmig_ci.report.wording import some
from adfmig_ci.rewrite.stamps import is_untouched, stamped
from adfmig_ci.runtime.layout import list_file, listed_for, tsql_calls, tsql_file
from adfmig_ci.tsql.lexer import MAX_CHARACTERS
from adfmig_ci.tsql.names import Name
from adfmig_ci.tsql.procedures import (
    Parameter,
    Procedure,
    is_scaffold,
    scaffold,
    signature,
    translate_procedure,
)
from adfmig_ci.tsql.refusal import Deferral, Refusal
from adfmig_ci.tsql.saved import file_text
from adfmig_ci.tsql.sources import Definition, Schema, Signature, Sources
from adfmig_ci.tsql.user_functions import function_scaffold, needs_of

LISTS = "adfmig"  # stands as the schema in the names of the lists for computed names
_WRITE_IT = "Write it in that file, on the migration branch."
_ADD_SOURCE = "Add its CREATE script to `sql_sources` and migrate again, or write it in that file."


def unwritten(file: str) -> Reason:
    return Reason(
        "It calls a procedure or function that is not written yet", f"{file} stands for it", _WRITE_IT
    )


def plain_text(name: Name, text: str) -> str:
    """A procedure's file, if it can be copied into a pipeline."""
    if is_scaffold(text):
        raise Refusal(1, "procedure file", f"{name} is not written yet")
    if tsql_calls(text) is not None:
        raise Refusal(1, "procedure file", f"{name} is translated when it runs")
    return text


class Computed(NamedTuple):
    """What is known of a procedure's name that an expression gives."""

    forms: Sequence[str]  # in which * is any text
    arguments: Sequence[str] | None = None

    @classmethod
    def of(cls, outlines: Iterable[str], arguments: Iterable[str] | None = None) -> "Computed":
        forms = {re.sub(r'[][" ]', "", each).replace(UNKNOWN, "*").lower() for each in outlines}
        return cls(sorted(forms), None if arguments is None else sorted(map(str.lower, arguments)))

    @classmethod
    def read(cls, content: bytes) -> "Computed | None":
        """From its list, unless a person has taken that over."""
        wanted = is_untouched(content) and listed_for(content.decode())
        return cls(**json.loads(wanted)) if wanted else None

    @property
    def name(self) -> Name:
        return Name(LISTS, f"any_{hashlib.sha256(json.dumps(self).encode()).hexdigest()[:8]}")


class Source(NamedTuple):
    """What the SQL sources gave for a routine."""

    file: str  # where it goes, from the factory's root
    original: str | None
    parameters: Sequence[Parameter] | None
    why_not: Reason | None  # where it becomes a scaffold
    text: str = ""  # of its file, unless that is a scaffold made from its signature
    outcome: Procedure | Deferral | None = None

    def misfits(self, arguments: Iterable[str]) -> list[str]:
        """The parameters that are passed but not declared, or needed but not passed."""
        if self.parameters is None:
            return []
        passed = {name.lower() for name in arguments}
        required = {each.name.lower() for each in self.parameters if each.default is None}
        return sorted((passed - {each.name.lower() for each in self.parameters}) | (required - passed))


class Findings(NamedTuple):
    """What rewriting some activities has shown of the routines that they call."""

    sources: dict[tuple[Database, Name], Source]
    passed: list[tuple[str, tuple[str, str]]]  # a routine's file, and an argument's name and type


class Procedures:
    def __init__(
        self, factory: Factory, schema: Callable[[Database], Schema], sources: Callable[[], Sources]
    ) -> None:
        self._factory, self._schema, self._scripts = factory, schema, sources
        self._sources: dict[tuple[Database, Name], Source] = {}
        self._why_not: dict[str, Reason | None] = {}  # by file
        self._passed: dict[str, dict[str, tuple[str, str]]] = {}  # by file, then by name in lower case
        # What people have written on the migration branch, by file.
        self.carried: Callable[[], Mapping[str, bytes | None]] = dict
        self._finished: dict[Database, frozenset[Name]] = {}
        self._fresh = Findings({}, [])

    def source(self, database: Database, name: Name) -> Source:
        if (database, name) not in self._sources:
            self._note(Findings({(database, name): self._translate(database, name)}, []))
        return self._sources[database, name]

    def take_findings(self) -> Findings:
        """Those since the last time."""
        fresh, self._fresh = self._fresh, Findings({}, [])
        return fresh

    def learn(self, findings: Findings) -> None:
        for key, source in findings.sources.items():
            if self._sources.setdefault(key, source) is source:
                self._why_not[source.file] = source.why_not
        for file, argument in findings.passed:
            self._passed.setdefault(file, {}).setdefault(argument[0].lower(), argument)

    def _note(self, findings: Findings) -> None:
        self.learn(findings)
        self._fresh.sources.update(findings.sources)
        self._fresh.passed.extend(findings.passed)

    def with_callees(self, database: Database, name: Name) -> set[Name]:
        names = [name]
        for each in names:  # which grows
            outcome = self.source(database, each).outcome
            names += outcome.calls.difference(names) if outcome else ()
        return set(names)

    def is_finished(self, database: Database, name: Name) -> bool:
        return not any(self.source(database, each).why_not for each in self.with_callees(database, name))

    def has_file(self, database: Database, name: Name) -> bool:
        return procedure_file(database.key, name) in self._factory.files

    def is_edited(self, database: Database, name: Name) -> bool:
        file = procedure_file(database.key, name)
        existing = self.carried().get(file, self._factory.files.get(file))
        return existing is not None and not is_untouched(existing)

    def to_copy(self, database: Database, name: Name) -> str:
        """The procedure's file as the branch will hold it. Raises a Refusal unless that is Databricks SQL."""
        file = procedure_file(database.key, name)
        return plain_text(name, file_text(self.carried().get(file) or self.content(database, name), file))

    def finished(self, database: Database) -> frozenset[Name]:
        """All that a text of which nothing is known could call with success."""
        if database not in self._finished:
            names = [*self._defined("procedure", database), *self._defined("function", database)]
            self._finished[database] = frozenset(name for name in names if self.is_finished(database, name))
        return self._finished[database]

    def candidates(self, database: Database, computed: Computed) -> list[Name]:
        """The procedures that a computed name can be, or else a list of them for a person to fill."""
        if fitting := self._fitting(database, computed):
            return fitting
        if (database, computed.name) not in self._sources:
            listed = self._list(database, computed, procedure_file(database.key, computed.name))
            self._note(Findings({(database, computed.name): listed}, []))
        return [computed.name]

    def _defined(self, kind: str, database: Database, pattern: str = ".*") -> list[Name]:
        return [
            name
            for name in self._scripts().names(kind)
            if re.fullmatch(pattern, str(name).replace(" ", ""), re.IGNORECASE)
            and self._scripts().definitions(kind, name, database.name)
        ]

    def _fitting(self, database: Database, computed: Computed) -> list[Name]:
        forms = "|".join(re.escape(each).replace(r"\*", ".*") for each in computed.forms)
        return [
            name
            for name in self._defined("procedure", database, rf"(dbo\.)?({forms})")
            if computed.arguments is None or not self.source(database, name).misfits(computed.arguments)
        ]

    def why(self, scaffold_file: str) -> Reason:
        return self._why_not.get(scaffold_file) or unwritten(scaffold_file)

    def note_call(self, database: Database, name: Name, arguments: Iterable[tuple[str, str]]) -> None:
        """Where there is no source, a scaffold's signature is all that its callers pass."""
        file = self.source(database, name).file
        self._note(Findings({}, [(file, argument) for argument in arguments]))

    def content(self, database: Database, name: Name) -> bytes:
        """The procedure's file after the migration. A person's work stays, and so does any finished one."""
        source = self.source(database, name)
        existing = self._factory.files.get(source.file)
        if existing is not None and (source.why_not or not is_untouched(existing)):
            return existing
        if not source.why_not:
            return stamped(source.text, like=existing)
        text = source.text or self._scaffold(database, name, source)
        why = f"{source.why_not.cause}: {source.why_not.detail}."
        quoted = source.original if len(source.original or "") <= MAX_CHARACTERS else None
        original = f"\n\nThe original:\n\n{redact(quoted.strip())}" if quoted else ""
        return stamped(f"{text.rstrip()}\n\n{_comment(f'{why}{original}')}")

    def _scaffold(self, database: Database, name: Name, source: Source) -> str:
        called = self._schema(database).signatures.get(name) or Signature([])
        if called.returns:
            return function_scaffold(name, called)
        passed = {each[0].lower(): each for each in called.parameters} | self._passed.get(source.file, {})
        declared = [(each.name, str(each.type)) for each in source.parameters or ()]
        return scaffold(name, declared or list(passed.values()))

    def _translate(self, database: Database, name: Name) -> Source:
        file, schema = procedure_file(database.key, name), self._schema(database)
        if computed := Computed.read(self._factory.files.get(file, b"")):
            return self._list(database, computed, file)
        kind, rivals = self._definitions(database, name)
        definition = schema.function(name) if kind == "function" else schema.procedure(name)
        if definition is None and rivals:
            places = some([f"{each.path}:{each.line}" for each in rivals], 3)
            why = Reason(
                f"It calls a {kind} whose definitions differ",
                f"{places}. {file} stands for {name}",
                "Leave only the right one in `sql_sources`.",
            )
            return Source(file, rivals[0].text, None, why)
        if definition is None:
            why = Reason(
                f"It calls a {kind} whose source is missing", f"{file} stands for {name}", _ADD_SOURCE
            )
            return Source(file, None, None, why)
        parameters = None
        try:
            parameters = signature(definition) if kind == "procedure" else None
            text, outcome = _file_text(kind, name, definition, schema)
        except Refusal as refusal:
            cause = f"It calls a {kind} that is not translated ({refusal.construct})"
            detail = f"line {refusal.line} of {name}: {refusal.message.rstrip('.')}"
        else:
            detail = f"{name} in {definition.path}"
            if not holds_secret(text):
                return Source(file, definition.text, parameters, None, text, outcome)
            cause = f"It calls a {kind} that seems to hold a secret"
        return Source(
            file, definition.text, parameters, Reason(cause, f"{detail}. {file} stands for it", _WRITE_IT)
        )

    def _definitions(self, database: Database, name: Name) -> tuple[str, list[Definition]]:
        """Its kind too. Procedures and functions share one space of names, in T-SQL as here."""
        for kind in ("procedure", "function"):
            if found := self._scripts().definitions(kind, name, database.name):
                return kind, found
        called = self._schema(database).signatures.get(name)
        return "function" if called and called.returns else "procedure", []

    def _list(self, database: Database, computed: Computed, file: str) -> Source:
        names = frozenset(self._fitting(database, computed))
        text = list_file(computed._asdict(), names)
        if names:
            return Source(file, "", None, None, text, Deferral(1, "", "", calls=names))
        why = Reason(
            "The procedure's name is computed, and no source fits it",
            f"{file} stands for {some(computed.forms, 3)}",
            "Add the CREATE scripts of all that it can call to `sql_sources` and migrate again, or write"
            " a file for each beside that file, and list them in it.",
        )
        return Source(file, "", None, why, text)


def _file_text(
    kind: str, name: Name, definition: Definition, schema: Schema
) -> tuple[str, Procedure | Deferral]:
    if kind == "function":
        return definition.text.strip(), needs_of(name, schema)
    try:
        procedure = translate_procedure(name, schema)
    except Deferral as deferral:
        return tsql_file(definition.text, deferral.calls), deferral.with_traceback(None)
    if any(note.code == "unknown-types" for note in procedure.notes):  # the true types are better
        calls = procedure.calls | procedure.inlined
        return tsql_file(definition.text, calls), Deferral(
            1, "", "", procedure.reads, procedure.writes, calls
        )
    return procedure.text, procedure


def _comment(text: str) -> str:
    # In Databricks SQL a backslash at the end of a comment would join the next line to it.
    lines = (f"-- {line}".rstrip() for line in text.splitlines())
    return "".join(line + " " * line.endswith("\\") + "\n" for line in lines)

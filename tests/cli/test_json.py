"""A build's runner acts on `##vso[` anywhere in a command's output."""

import json

import pytest

from tests.generate.stores import save, source, table
from tests.support.factories import SETTINGS, factory, lookup, run, studio
from tests.support.repos import write

COMMAND = "##vso[task.complete]"


def importing(folder):
    write(folder, {"export.json": studio(COMMAND, {"activities": []})})
    return "import", folder / "export.json", "--out", folder / "out"


def translating(folder):
    write(folder, {"a.sql": f"SELECT '{COMMAND}' AS a"})
    return "sql", folder / "a.sql"


def cutting_over(folder):
    files = factory(pipeline={COMMAND: {"activities": [lookup()]}})
    write(folder / "source", files | {"adfmig.yml": SETTINGS})
    return "cutover", folder / "source", "--out", folder / "out"


def generating(folder):
    store = save(folder / "store", sources=[source()], tables=[table(load=COMMAND)], columns=[])
    return "generate", store, "--out", folder / "out"


@pytest.mark.parametrize("arguments", [importing, translating, cutting_over, generating])
def test_a_log_command_stays_text(tmp_path, arguments):
    printed = run(*arguments(tmp_path)).out
    assert "##" not in printed
    assert COMMAND in str(json.loads(printed))

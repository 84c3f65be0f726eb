"""Real processes that are killed at a chosen point, and runs that overlap. See also each service's tests."""

import os
import signal
import subprocess
import sys
import threading

import pytest

from adfmig_ci.locks import held
from tests.forges.fake import Clock
from tests.forges.fake_github import FakeGitHub
from tests.forges.team import start
from tests.generate.stores import contents
from tests.support.factories import run
from tests.support.repos import git

pytestmark = pytest.mark.skipif(os.name == "nt", reason="POSIX signals")
WAYS = ["-KILL -$RUN", "-KILL $RUN", "-TERM -$RUN", "-INT $RUN"]  # a minus means its whole group
PRELUDE = """
import os, pathlib, signal, adfmig_ci.cli
os.environ["RUN"] = str(os.getpid())
signal.signal(signal.SIGINT, signal.default_int_handler)
"""


@pytest.fixture
def desk(tmp_path):
    start(tmp_path)
    return tmp_path / "desk"


def killed(*arguments, code=""):
    """Runs a command that the test has arranged to kill."""
    command = [sys.executable, "-c", f"{PRELUDE}{code}\nadfmig_ci.cli.command()", *arguments]
    done = subprocess.run(command, capture_output=True, text=True, start_new_session=True, timeout=120)
    assert (done.returncode in (-signal.SIGKILL, 130), "Traceback" in done.stderr) == (True, False)


def kill_while_locked(git_dir, way, ref):
    """Once, when Git holds the lock of such a ref."""
    hook = git_dir / "hooks/reference-transaction"
    hook.parent.mkdir(exist_ok=True)
    hook.write_text(f'#!/bin/sh\nif [ $1 = prepared ] && grep -q {ref}; then rm "$0"; kill {way}; fi\n')
    hook.chmod(0o755)


@pytest.mark.parametrize("way", WAYS)
def test_migrate_while_its_branches_are_locked(desk, way):
    kill_while_locked(desk / ".git", way, "refs/heads/adfmig")
    killed("migrate", desk)
    assert (run("migrate", desk).status, list(desk.rglob("*.lock"))) == (1, [])
    assert git(desk, "branch", "--format=%(refname:short)").split() == ["adfmig/hr", "adfmig/sales", "main"]
    assert git(desk, "status", "--porcelain") == ""


@pytest.mark.parametrize(("where", "ref"), [("desk/.git", "refs/adfmig-ci"), ("estate.git", "adfmig/")])
def test_pr_during_its_fetch_and_its_push(desk, tmp_path, monkeypatch, where, ref):
    forge = FakeGitHub(tmp_path / "estate.git", clock := Clock())
    monkeypatch.setattr("adfmig_ci.forges.http.time", clock)
    for name, value in forge.environment.items():
        monkeypatch.setenv(name, value)
    kill_while_locked(tmp_path / where, WAYS[0], ref)
    try:
        killed("pr", desk)
        assert (run("pr", desk).status, list(tmp_path.rglob("*.lock"))) == (1, [])
    finally:
        forge.stop()
    assert [len(pull.comments) for pull in forge.pulls] == [1, 1]


@pytest.mark.parametrize("call", ["write_bytes", "rename"])  # the second, with the earlier folder moved aside
def test_migrate_while_it_replaces_a_folder(desk, tmp_path, call):
    command = "migrate", desk, "--out", (out := tmp_path / "out")
    run(*command)
    whole = contents(out)
    killed(*command, code=f"pathlib.Path.{call} = lambda *_: os.kill(os.getpid(), signal.SIGKILL)")
    assert contents(out) != whole
    assert (run(*command).status, contents(out)) == (1, whole)


def test_runs_take_turns_at_a_lock_that_each_removes(tmp_path):
    total = tmp_path / "total"
    total.write_text("0")

    def count():
        for _ in range(100):
            with held(tmp_path / "lock"):
                total.write_text(str(int(total.read_text()) + 1))

    threads = [threading.Thread(target=count) for _ in range(4)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert (total.read_text(), list(tmp_path.iterdir())) == ("400", [total])

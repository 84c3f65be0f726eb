"""Times `pr` against a local remote and a loopback Azure DevOps, where writes need no pauses.

python -m benchmarks.pr [--runs 3]

The server shares the machine's cores, and the least time counts.
"""

import argparse
import os
import subprocess
import sys
import tempfile
from pathlib import Path

from benchmarks.run import COMMAND, HERE, Job, git, seconds, step
from tests.forges.fake import Clock
from tests.forges.fake_azure import FakeAzure

INPUTS = {"The demo": [*COMMAND, "demo"], "The estate": [sys.executable, HERE / "estate"]}


def three_runs(source: Path, scratch: Path) -> list[float]:
    """The first opens the pull requests, and the others find them up to date."""
    remote, clone = scratch / "remote.git", scratch / "clone"
    git(scratch, "clone", "--bare", "--single-branch", "--branch=main", str(source), str(remote))
    git(scratch, "clone", str(remote), str(clone))
    forge = FakeAzure(remote, Clock())
    os.environ |= forge.environment | forge.branch_build("main")
    try:
        command = Job("pr", [*COMMAND, "pr", clone])
        times = [seconds(job) for job in (command, command, step("pr", clone, scratch))]
    finally:
        forge.stop()
    if not forge.pulls:
        sys.exit("pr opened no pull request")
    return times


def main() -> None:
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("--runs", type=int, default=3)
    runs = parser.parse_args().runs
    for name in [name for name in os.environ if name.startswith(("GITHUB_", "SYSTEM_", "BUILD_"))]:
        del os.environ[name]  # in a build, they name a real forge
    print("| Seconds | First | Again | Again, as a build's step |\n|---|--:|--:|--:|")
    for label, make in INPUTS.items():
        with tempfile.TemporaryDirectory() as scratch:
            source = Path(scratch, "source")
            subprocess.run([*make, source], check=True, capture_output=True)
            rounds = [three_runs(source, Path(tempfile.mkdtemp(dir=scratch))) for _ in range(runs)]
            print(f"| {label} |", *(f"{min(times):.2f} |" for times in zip(*rounds, strict=True)))


if __name__ == "__main__":
    main()

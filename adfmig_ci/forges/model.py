"""What every forge can do. Each `set_` method reads first, and writes only what differs."""

from collections.abc import Sequence
from typing import Literal, NamedTuple, Protocol

from adfmig_ci.errors import Problem

STATUS_GROUP = "adfmig"
COMMENT_MARK = "<!-- adfmig-ci report"  # starts the one comment that is ours


class Unavailable(Problem):
    """No further request would fare better in this run."""


class PullRequest(NamedTuple):
    number: int
    url: str
    branch: str
    base: str
    head: str  # a commit; it can lag behind a push
    state: Literal["open", "merged", "closed"]
    draft: bool
    description: str
    node: str = ""  # GitHub's other name for it


class Proposal(NamedTuple):
    branch: str
    base: str
    title: str
    description: str
    draft: bool


class Status(NamedTuple):
    check: str
    state: Literal["passed", "failed", "error"]
    description: str


class Comment(NamedTuple):
    address: str  # where it is edited
    text: str
    author: str


class Forge(Protocol):
    description_limit: int
    comment_limit: int
    draws_mermaid: bool
    push_permission: str  # how to grant it

    def open_pulls(self, prefix: str) -> list[PullRequest]:
        """Those from this repository's own branches whose names start so."""

    def past_pulls(self, branch: str) -> list[PullRequest]:
        """Those that were merged or closed. Only the start of each description is sure to be there."""

    def open(self, proposal: Proposal) -> PullRequest: ...

    def close(self, pull: PullRequest, description: str) -> None: ...

    def describe(self, pull: PullRequest, description: str) -> None: ...

    def mark_draft(self, pull: PullRequest, draft: bool) -> bool:
        """False where the repository has no drafts."""

    def set_statuses(self, number: int, commit: str, statuses: Sequence[Status]) -> bool:
        """Whether any differed."""

    def comments(self, number: int) -> list[Comment]:
        """Ours. The first is the one to keep up to date."""

    def write_comment(self, number: int, text: str, replacing: Comment | None) -> None: ...

    def delete_comment(self, comment: Comment) -> None: ...

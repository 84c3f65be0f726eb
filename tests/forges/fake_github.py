"""GitHub as its documentation has it: permissions, limits on text and on the rate of writes, and paging."""

import json
import re
from urllib.parse import urlencode

from tests.forges.fake import TOKEN, Answer, FakeForge
from tests.support.repos import git

DOCS = "https://docs.github.com/rest"
MUTATION = re.compile(
    r"mutation\(\$id: ID!\) \{ (convertPullRequestToDraft|markPullRequestReadyForReview)"
    r"\(input: \{pullRequestId: \$id\}\) \{ clientMutationId \} \}"
)


def refusal(status, message, headers=None):
    return Answer(status, {"message": message, "documentation_url": DOCS}, headers)


def invalid(message):
    error = {"resource": "PullRequest", "code": "custom", "message": message}
    return Answer(422, {"message": "Validation Failed", "errors": [error], "documentation_url": DOCS})


class FakeGitHub(FakeForge):
    description_limit = comment_limit = 65_536

    def __init__(self, remote, clock, description=None, *, enterprise=False):
        super().__init__(remote, clock)
        self._description = description
        self._rest, self._graphql = ("/api/v3", "/api/graphql") if enterprise else ("", "/graphql")
        self._statuses = {}
        self.has_drafts = self.actions_may_open = True
        self.limited = 0
        self.environment = {
            "GITHUB_TOKEN": TOKEN,
            "GITHUB_REPOSITORY": "acme/estate",
            "GITHUB_API_URL": self.url + self._rest,
        }

    def branch_build(self, branch):
        return {"GITHUB_REF": f"refs/heads/{branch}", "GITHUB_BASE_REF": ""}

    def pull_request_build(self, pull):
        event = self.remote.parent / "event.json"
        head = self.follow(pull).heads[-1]
        event.write_text(
            json.dumps(
                {"pull_request": {"number": pull.number, "base": {"ref": pull.base}, "head": {"sha": head}}}
            )
        )
        return {"GITHUB_EVENT_PATH": str(event), "GITHUB_BASE_REF": pull.base}

    def statuses(self, pull):
        """Those that a reviewer sees: the latest, on the head."""
        states = {"success": "passed", "failure": "failed", "error": "error"}
        posted = self._statuses.get(self.follow(pull).heads[-1], {})
        return {context: states[each["state"]] for context, each in posted.items()}

    def serve(self, request):
        assert request.headers["User-Agent"].startswith("adfmig-ci/")
        if request.headers["Authorization"] != f"Bearer {TOKEN}":
            raise refusal(401, "Bad credentials")
        self._limit_rate()
        if request.path == self._graphql:
            return self._mutate(**request.body)
        assert request.path.startswith(self._rest)
        path = request.path.removeprefix(self._rest)
        if not path.startswith("/repos/acme/estate/"):
            raise refusal(404, "Not Found")
        try:
            answer = self._route(request, path.split("/")[4:])
        except Answer as refused:
            answer = refused
        if self._description:
            self._description.check(request._replace(path=path), answer)
        return answer

    def _limit_rate(self):
        for requests, seconds, most in (
            (self.writes, 60, 80),
            (self.writes, 3600, 500),
            (self.requests, 3600, 1000),
        ):
            recent = [each.at for each in requests if each.at > self.clock.now - seconds]
            if len(recent) > most and requests[-1] is self.requests[-1]:
                self.limited += 1
                wait = {"Retry-After": int(recent[0] + seconds - self.clock.now) + 1}
                raise refusal(403, "You have exceeded a secondary rate limit.", wait)

    def _route(self, request, path):
        body = request.body or {}
        if request.method != "GET":
            self._need("statuses" if path[0] == "statuses" else "pull-requests")
            if len(body.get("body", "")) > 65_536 or len(body.get("title", "")) > 256:
                raise invalid("Body or title is too long")
        match request.method, *path:
            case "GET", "pulls":
                return self._page(request, self._list(**request.query), self._shown)
            case "POST", "pulls":
                return Answer(201, self._shown(self._open(**body)))
            case "PATCH", "pulls", number:
                return Answer(200, self._shown(self._edit(self.pulls[int(number) - 1], **body)))
            case "GET", "issues", number, "comments":
                return self._page(request, self.pulls[int(number) - 1].comments, _comment)
            case "POST", "issues", number, "comments":
                comment = self.add_comment(self.pulls[int(number) - 1], body["body"].strip())
                return Answer(201, _comment(comment))
            case "DELETE", "issues", "comments", key:
                return Answer(204, b"") if self.delete_comment(key) else refusal(404, "Not Found")
            case "PATCH", "issues", "comments", key:
                (comment,) = (each for pull in self.pulls for each in pull.comments if each["id"] == int(key))
                comment["text"] = body["body"].strip()
                return Answer(200, _comment(comment))
            case "GET", "commits", commit, "status":
                page = self._page(request, list(self._statuses.get(commit, {}).values()), dict)
                return Answer(200, {"sha": commit, "statuses": page.body}, page.headers)
            case "POST", "statuses", commit:
                assert len(body["description"]) <= 140
                assert commit in self._statuses or git(self.remote, "cat-file", "-t", commit) == "commit"
                self._statuses.setdefault(commit, {})[body["context"].lower()] = body
                return Answer(201, body)
        raise AssertionError("no such route")

    def _need(self, permission):
        if permission in self.denied:
            raise refusal(403, "Resource not accessible by integration")

    def _page(self, request, items, shown):
        size, page = min(int(request.query.get("per_page", 30)), 100), int(request.query.get("page", 1))
        following = f"{self.url}{request.path}?{urlencode(request.query | {'page': page + 1})}"
        link = {"Link": f'<{following}>; rel="next"'} if len(items) > page * size else {}
        return Answer(200, [shown(each) for each in items[(page - 1) * size : page * size]], link)

    def _list(self, state="open", head=None, **_):
        return [
            pull
            for pull in reversed(self.pulls)
            if state == "all" or (pull.state == "open") == (state == "open")
            if head in (None, f"{'other' if pull.from_fork else 'acme'}:{pull.branch}")
        ]

    def _open(self, head, base, title, body, draft):
        if not self.actions_may_open:
            raise refusal(403, "GitHub Actions is not permitted to create or approve pull requests.")
        if draft and not self.has_drafts:
            raise invalid("Draft pull requests are not supported in this repository.")
        if any(pull.base == base for pull in self._list(head=f"acme:{head}")):
            raise invalid(f"A pull request already exists for acme:{head}.")
        assert git(self.remote, "rev-list", f"{base}..{head}", "--")
        return self.add_pull(head, base=base, title=title, description=body, draft=draft)

    def _edit(self, pull, body, state="open"):
        pull.description = body
        self.end(pull, state)
        return pull

    def _mutate(self, query, variables):
        mutation = MUTATION.fullmatch(query)[1]
        if self.denied & {"pull-requests", "contents"}:
            error = {"type": "FORBIDDEN", "message": "Resource not accessible by integration"}
        elif not self.has_drafts:
            error = {"type": "UNPROCESSABLE", "message": "Draft pull requests are not supported"}
        else:
            self.pulls[int(variables["id"].removeprefix("PR_")) - 1].draft = mutation.endswith("Draft")
            return Answer(200, {"data": {mutation: {"clientMutationId": None}}})
        return Answer(200, {"data": {mutation: None}, "errors": [error]})

    def _shown(self, pull):
        return {
            "number": pull.number,
            "node_id": f"PR_{pull.number}",
            "html_url": f"{self.url}/acme/estate/pull/{pull.number}",
            "state": "open" if pull.state == "open" else "closed",
            "merged_at": "2026-01-01T00:00:00Z" if pull.state == "merged" else None,
            "draft": pull.draft,
            "body": pull.description or None,
            "head": {
                "ref": pull.branch,
                "sha": self.follow(pull).heads[-1],
                "repo": {"id": 1 + pull.from_fork},
            },
            "base": {"ref": pull.base, "repo": {"id": 1}},
        }


def _comment(comment):
    return {
        "id": comment["id"],
        "body": comment["text"],
        "user": {"login": comment.get("author", "a person")},
    }

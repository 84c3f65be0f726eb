"""Azure DevOps as its documentation has it: cut lists, iterations, threads, and a sign-in page."""

from base64 import b64encode

from tests.forges.fake import TOKEN, Answer, FakeForge

ROOT = "/acme/Data%20Platform/_apis/git/repositories/estate/"
STATES = {"open": "active", "merged": "completed", "closed": "abandoned"}
ACCEPTED = f"Bearer {TOKEN}", f"Basic {b64encode(f':{TOKEN}'.encode()).decode()}"


def refusal(status, message):
    return Answer(status, {"message": message, "typeKey": "VssServiceException"})


def listing(items):
    return Answer(200, {"count": len(items), "value": items})


class FakeAzure(FakeForge):
    description_limit, comment_limit = 4_000, 150_000

    def __init__(self, remote, clock):
        super().__init__(remote, clock)
        self._statuses = {}
        self.iterations_from = 0  # the time until which the last push is not yet shown
        self.environment = {
            "SYSTEM_ACCESSTOKEN": TOKEN,
            "SYSTEM_COLLECTIONURI": f"{self.url}/acme/",
            "SYSTEM_TEAMPROJECT": "Data Platform",
            "BUILD_REPOSITORY_ID": "estate",
        }

    def branch_build(self, branch):
        return {"BUILD_SOURCEBRANCH": f"refs/heads/{branch}"}

    def pull_request_build(self, pull):
        return {
            "SYSTEM_PULLREQUEST_PULLREQUESTID": str(pull.number),
            "SYSTEM_PULLREQUEST_TARGETBRANCH": f"refs/heads/{pull.base}",
            "SYSTEM_PULLREQUEST_SOURCECOMMITID": self.follow(pull).heads[-1],
        }

    def statuses(self, pull):
        """Those that a policy counts: the latest, on the last iteration."""
        return {
            "{genre}/{name}".format(**each["context"]): each["state"].replace("succeeded", "passed")
            for each in self._statuses.get(pull.number, [])
            if each["iterationId"] == len(self.follow(pull).heads)
        }

    def serve(self, request):
        assert request.query["api-version"] == "7.1"
        if request.headers["Authorization"] not in ACCEPTED:
            raise Answer(401 if request.headers["X-TFS-FedAuthRedirect"] else 203, b"<html>Sign in</html>")
        if not request.path.startswith(ROOT):
            raise refusal(404, "TF401019: The Git repository does not exist.")
        if request.method != "GET" and self.denied:
            raise refusal(403, "TF401027: You need the Git 'PullRequestContribute' permission.")
        if request.body and units(request.body.get("description", "")) > self.description_limit:
            raise refusal(400, "A description for a pull request must not be longer than 4000 characters.")
        match request.method, *request.path.removeprefix(ROOT).lower().split("/"):
            case "GET", "pullrequests":
                return self._list(request.query)
            case "POST", "pullrequests":
                return Answer(201, self._shown(self._open(request.body)))
            case method, "pullrequests", number, *rest:
                return self._route(self.pulls[int(number) - 1], request.body, method, *rest)
        raise AssertionError("no such route")

    def _route(self, pull, body, *route):
        statuses = self._statuses.setdefault(pull.number, [])
        match route:
            case ["GET"]:
                return Answer(200, self._shown(pull))
            case ["PATCH"]:
                return Answer(200, self._shown(self._edit(pull, body)))
            case "GET", "iterations":
                heads = self.follow(pull).heads[: -1 if self.clock.now < self.iterations_from else None]
                return listing(
                    [{"id": n, "sourceRefCommit": {"commitId": c}} for n, c in enumerate(heads, 1)]
                )
            case "GET", "statuses":
                return listing(statuses[::-1])
            case "POST", "statuses":
                assert body.keys() == {"state", "description", "context", "iterationId"}
                assert body["state"] in ("succeeded", "failed", "error")
                assert 1 <= body["iterationId"] <= len(pull.heads)
                statuses.append(body | {"id": len(statuses) + 1})
                return Answer(200, statuses[-1])
            case "GET", "threads":
                deleted = {"id": 0, "isDeleted": True, "comments": [{"id": 1, "isDeleted": True}]}
                return listing([deleted, *map(_thread, pull.comments)])
            case "POST", "threads":
                (first,) = body["comments"]
                assert body["status"] == "closed", "an active thread blocks the merge"
                assert (first["parentCommentId"], first["commentType"]) == (0, "text")
                return self._write(self.add_comment(pull, ""), first["content"])
            case "DELETE", "threads", thread, "comments", "1":
                return Answer(200, b"") if self.delete_comment(thread) else refusal(404, "It does not exist.")
            case "PATCH", "threads", thread, "comments", "1":
                (comment,) = (each for each in pull.comments if each["id"] == int(thread))
                return self._write(comment, body["content"])
        raise AssertionError("no such route")

    def _write(self, comment, text):
        assert units(text) <= self.comment_limit
        if comment["author"] != self.user:
            raise refusal(403, "Only the comment author can edit a comment.")
        comment["text"] = text
        return Answer(200, {"id": comment["id"]})

    def _list(self, query):
        found = [
            pull
            for pull in reversed(self.pulls)
            if query["searchCriteria.status"] in ("all", STATES[pull.state])
            if query.get("searchCriteria.sourceRefName") in (None, f"refs/heads/{pull.branch}")
        ]
        page = found[int(query["$skip"]) :][: int(query["$top"])]
        return listing([self._shown(pull) | {"description": pull.description[:400]} for pull in page])

    def _open(self, body):
        assert body.keys() == {"sourceRefName", "targetRefName", "title", "description", "isDraft"}
        assert all(body[key].startswith("refs/heads/") for key in ("sourceRefName", "targetRefName"))
        branch, base = (body[key].removeprefix("refs/heads/") for key in ("sourceRefName", "targetRefName"))
        assert {branch, base} <= self.tips().keys()
        if any(
            (each.branch, each.base, each.state, each.from_fork) == (branch, base, "open", False)
            for each in self.pulls
        ):
            raise refusal(
                409, "TF401179: An active pull request for the source and target branch already exists."
            )
        return self.add_pull(
            branch, base=base, title=body["title"], description=body["description"], draft=body["isDraft"]
        )

    def _edit(self, pull, body):
        assert body.keys() <= {"description", "isDraft", "status"}
        if pull.state != "open":
            raise refusal(400, "TF401181: The pull request cannot be edited due to its state.")
        pull.description, pull.draft = (
            body.get("description", pull.description),
            body.get("isDraft", pull.draft),
        )
        self.end(pull, {"active": "open", "abandoned": "closed"}[body.get("status", "active")])
        return pull

    def _shown(self, pull):
        return {
            "pullRequestId": pull.number,
            "status": STATES[pull.state],
            "isDraft": pull.draft,
            "sourceRefName": f"refs/heads/{pull.branch}",
            "targetRefName": f"refs/heads/{pull.base}",
            "lastMergeSourceCommit": {"commitId": self.follow(pull).heads[-1]},
            **({"description": pull.description} if pull.description else {}),
            **({"forkSource": {"name": f"refs/heads/{pull.branch}"}} if pull.from_fork else {}),
        }


def _thread(comment):
    first = {"id": 1, "content": comment["text"], "author": {"id": comment.get("author", "a person")}}
    return {"id": comment["id"], "comments": [first]}


def units(text):
    return len(text.encode("utf-16-le")) // 2

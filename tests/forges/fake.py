"""What the fake forges share: a loopback server, a clock, and pull requests on a real bare repository."""

import itertools
import json
import traceback
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, HTTPServer
from typing import Any, NamedTuple
from urllib.parse import parse_qsl, urlsplit

from tests.support.loopback import Loopback
from tests.support.repos import git

TOKEN = "planted-token-value"


class Clock:
    """Stands in for the module `time`, so that waiting takes none."""

    now = 1_800_000_000.0

    def time(self):
        return self.now

    monotonic = time

    def sleep(self, seconds):
        self.now += seconds


class Request(NamedTuple):
    method: str
    path: str
    query: dict
    body: Any
    headers: Any
    at: float


class Answer(Exception):
    """A body of bytes is sent as a page. With no status, the connection is dropped."""

    def __init__(self, status, body=None, headers=None):
        self.status, self.body, self.headers = status, body, headers or {}


@dataclass
class Pull:
    number: int
    branch: str
    base: str = "main"
    title: str = ""
    description: str = ""
    draft: bool = False
    state: str = "open"
    from_fork: bool = False
    heads: list = field(default_factory=list)
    comments: list = field(default_factory=list)  # each a dict, with `text`

    @property
    def report(self):
        (text,) = (each["text"] for each in self.comments if each["text"].startswith("<!-- adfmig-ci"))
        return text


class FakeForge(Loopback):
    def __init__(self, remote, clock):
        self.remote, self.clock = remote, clock
        self.pulls = []
        self.user = "build service"
        self._ids = itertools.count(1001)
        self.denied = set()  # permissions that the token lacks
        self._planned = []
        super().__init__(HTTPServer, _Handler)

    def tips(self):
        listing = git(self.remote, "for-each-ref", "--format=%(refname:lstrip=2) %(objectname)", "refs/heads")
        return dict(line.split() for line in listing.splitlines())

    def pull(self, factory):
        return [each for each in self.pulls if each.branch == f"adfmig/{factory}"][-1]

    def add_pull(self, branch, **fields):
        self.pulls.append(Pull(len(self.pulls) + 1, branch, **fields))
        return self.follow(self.pulls[-1])

    def follow(self, pull):
        """An open pull request follows its branch. Only the tool's are real here."""
        if pull.state == "open" and pull.branch.startswith("adfmig/"):
            tip = self.tips().get(pull.branch)
            pull.heads += [tip] * (tip is not None and [tip] != pull.heads[-1:])
        pull.heads = pull.heads or ["0" * 40]
        return pull

    def add_comment(self, pull, text):
        pull.comments.append({"id": next(self._ids), "author": self.user, "text": text})
        return pull.comments[-1]

    def delete_comment(self, key):
        """Whether it was there."""
        found = [(pull, each) for pull in self.pulls for each in pull.comments if each["id"] == int(key)]
        for pull, comment in found:
            pull.comments.remove(comment)
        return bool(found)

    def end(self, pull, state):
        self.follow(pull).state = state

    def fail(self, method, ending, answer, *, times=1, after_acting=False):
        """Answer so to the next requests whose path has this ending."""
        self._planned += [(method, ending, answer, after_acting)] * times

    def answer(self, request):
        self.requests.append(request)
        try:
            for plan in self._planned:
                method, ending, answer, after_acting = plan
                if request.method == method and request.path.lower().endswith(ending):
                    self._planned.remove(plan)
                    if after_acting:
                        self.serve(request)
                    return answer
            return self.serve(request)
        except Answer as refusal:
            return refusal
        except Exception:
            self.faults.append(f"{request.method} {request.path}\n{traceback.format_exc()}")
            return Answer(418, {"message": "The fake does not know this request."})


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        forge, address = self.server.service, urlsplit(self.path)
        raw = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        body = json.loads(raw) if raw and self.headers["Content-Type"] == "application/json" else None
        query = dict(parse_qsl(address.query))
        answer = forge.answer(Request(self.command, address.path, query, body, self.headers, forge.clock.now))
        if answer.status:
            content = answer.body if isinstance(answer.body, bytes) else json.dumps(answer.body).encode()
            self.send_response(answer.status)
            for name, value in (answer.headers | {"Content-Length": len(content)}).items():
                self.send_header(name, str(value))
            self.end_headers()
            self.wfile.write(content)

    do_POST = do_PATCH = do_DELETE = do_GET  # noqa: N815

    def log_message(self, *_):
        pass

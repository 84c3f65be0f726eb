"""With GitHub's description at hand, the fake is judged by it in every test. These insist that it is."""

import pytest
from jsonschema_rs import ValidationError

from adfmig_ci.forges.github import GitHub
from adfmig_ci.forges.model import Proposal, Status
from tests.conftest import require
from tests.forges import openapi
from tests.forges.fake import TOKEN, Answer, Request
from tests.forges.team import named
from tests.support.factories import lookup, procedure

REPOSITORY = "/repos/acme/estate"


@pytest.fixture
def description(forge):
    require(openapi.FOLDER, f"{openapi.VARIABLE}, the folder `generated` of the npm package @octokit/openapi")
    return forge._description


@pytest.mark.parametrize("kind", ["github", "enterprise"])
def test_every_call_that_we_make_is_as_described(team, description):
    description.seen.clear()
    for files in named("sales", lookup()), named("sales", procedure()), named("sales"):
        team.push(files)
        assert team.pr("--factory", "sales").status != 2
    assert description.seen == {
        *("pulls/list", "pulls/create", "pulls/update"),
        *("issues/list-comments", "issues/create-comment", "issues/update-comment"),
        *("repos/get-combined-status-for-ref", "repos/create-commit-status"),
    }


def test_githubs_own_examples_are_understood(forge, description):
    github = GitHub(forge.url, "acme/estate", TOKEN, print)
    for method, path in (
        ("GET", "/pulls"),
        ("POST", "/pulls"),
        ("GET", "/issues/1/comments"),
        ("GET", "/commits/a/status"),
    ):
        forge.fail(method, path, Answer(200, description.example(method, REPOSITORY + path)))
    forge.fail("POST", "/statuses/a", Answer(201, {}))
    assert [pull.branch for pull in github.open_pulls("")] == ["new-topic"]
    assert github.open(Proposal("a", "b", "c", "d", False)).number == 1347
    assert github.comments(1) == []
    assert github.set_statuses(1, "a", [Status("complete", "passed", "")])


@pytest.mark.parametrize(
    ("body", "reply"),
    [
        ({"state": "passed"}, {}),
        ({}, {}),
        ({"state": "error", "name": "a"}, {}),
        ({"state": "error"}, {"id": "1"}),
    ],
)
def test_the_judge_is_strict(description, body, reply):
    with pytest.raises(ValidationError):
        description.check(Request("POST", f"{REPOSITORY}/statuses/a", {}, body, {}, 0), Answer(201, reply))

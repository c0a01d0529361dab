"""Requests that must get nowhere. Other modes of `signoff up` are tried where they are started."""

import json
import uuid

import pytest

from signoff import Invalid
from signoff.durable.tables import Tables, only_threads
from signoff.reviews import nesting
from tests.durable import checks
from tests.support.talk import paused
from tests.support.team import token


def test_an_open_server_has_no_development_routes_and_takes_nothing_too_deep(demo):
    checks.development_routes_are_gone(demo.url, paused(demo).thread_id)
    checks.deep_requests_are_refused(demo.url, "office")


@pytest.mark.heavy
def test_the_guard_alone_takes_nothing_too_deep(team):
    checks.deep_requests_are_refused(team.url, "batched", token("asker"), guard_alone=True)


def test_a_request_that_is_shown_one_thread_cannot_delete_the_others():
    tables, (one, other) = Tables(), ({"thread_id": uuid.uuid4()} for _ in range(2))
    for row in (one, other):
        tables["threads"].append(row)

    with only_threads([one["thread_id"]]):
        shown = [row for row in tables["threads"]]  # noqa: C416
        with pytest.raises(RuntimeError, match="only some threads"):
            tables["threads"] = shown

    assert (shown, tables["threads"]) == ([one], [one, other])


@pytest.mark.parametrize("core", ["{}", "[]"])
def test_the_limit_is_exact_and_counts_lists_and_objects(core):
    def body(levels):
        return f'{{"wide": {[[]] * 200}, "deep": {"[" * (levels - 2)}{core}{"]" * (levels - 2)}}}'

    nesting.check_body(body(120).encode())
    with pytest.raises(Invalid, match=checks.LIMIT):
        nesting.check_body(body(121).encode())


@pytest.mark.parametrize(
    "body", [json.dumps({"text": "[{" * 500}), json.dumps("[" * 500), "{x" * 500]
)
def test_brackets_in_text_are_not_levels(body):
    nesting.check_body(body.encode())

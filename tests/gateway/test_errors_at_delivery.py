"""The server, or a proxy before it, answers a decision with an error. The trail tells what ran."""

import asyncio

import pytest

from signoff import Approve, Reject, SignoffError
from tests.conftest import emptied
from tests.support import proxy, stack
from tests.support.foreign import script
from tests.support.talk import ask
from tests.support.team import before, reply

YES = {"decisions": [{"type": "approve"}]}
START = "POST /threads/.*/(runs|commands)"
pytestmark = [
    pytest.mark.every_case,
    pytest.mark.parametrize("way", ["api", "resume", "command"]),
]


@pytest.fixture(scope="module")
def team(tmp_path_factory, stock):
    team = before(tmp_path_factory.mktemp("errors"), emptied(stock))
    with (
        proxy.before(stock.url) as team.between,
        stack.gateway(team.folder, team.between.url) as running,
    ):
        team.url = running.url
        yield team


async def approve(way, review, desk, sdk):
    """Returns what the approver is told."""
    path = f"/threads/{review.thread_id}"
    if way == "resume":
        body = {"assistant_id": "batched", "command": {"resume": {review.interrupt_id: YES}}}
        return await reply(sdk.http.post(f"{path}/runs", json=body))
    if way == "command":
        params = {"interrupt_id": review.interrupt_id, "response": YES}
        body = {"id": 1, "method": "input.respond", "params": params}
        return str(await sdk.http.post(f"{path}/commands", json=body))
    try:
        return (await desk.decide(review, Approve())).status
    except SignoffError as error:
        return str(error)


@pytest.mark.parametrize(
    ("name", "status"),
    [("reviewer", 500), ("debugger", 500), pytest.param("reviewer", 504, marks=pytest.mark.heavy)],
)
async def test_a_run_that_has_started_is_applied(team, desks, sdks, way, name, status):
    team.configure(roles={"asker": [], "admin": ["admin"], name: [name, "reviewer"]})
    review = await ask(desks["asker"], "batched", script(1))
    team.between.lose(START, delivered=True, status=status)

    told = await approve(way, review, desks[name], sdks[name])

    ((by, _, outcome),) = await asyncio.to_thread(team.story, review)
    assert (team.between.losing, by, outcome, team.steps(review)) == (
        None,
        name,
        "applied",
        ["act"],
    )
    assert ("applied" if way == "api" else team.trail(review)[0].run_id) in told


async def test_one_that_is_refused_has_failed_and_the_next_decision_counts(team, desks, sdks, way):
    team.configure()
    review = await ask(desks["asker"], "batched", script(1))
    team.between.lose(
        START, delivered=False, status=429, then=lambda: team.between.refuse(".*", 429)
    )

    told = await approve(way, review, desks["reviewer"], sdks["reviewer"])

    team.between.refusals = 0
    assert "429" in told
    assert (await desks["reviewer"].decide(review, Reject())).status == "applied"
    assert ([each.outcome for each in team.trail(review)], team.steps(review)) == (
        ["failed", "applied"],
        [],
    )

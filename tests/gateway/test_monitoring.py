"""The health check, the metrics and the log, as an operator's tools read them."""

import sqlite3

import pytest
from prometheus_client.parser import text_string_to_metric_families

from signoff import Approve
from tests.conftest import emptied
from tests.support import proxy, stack
from tests.support.foreign import script
from tests.support.team import before, token


def get(team, route, name=None):
    headers = {"authorization": f"Bearer {token(name)}"} if name else {}
    with stack.http(team.url, headers=headers) as client:
        return client.get(f"/signoff/v1/{route}")


def metrics(team):
    families = text_string_to_metric_families(get(team, "metrics", "watcher").text)
    return {
        (each.name.removeprefix("signoff_"), *each.labels.values()): each.value
        for family in families
        for each in family.samples
    }


@pytest.fixture(scope="module")
def watched(tmp_path_factory, stock):
    team = before(tmp_path_factory.mktemp("watched"), emptied(stock))
    with proxy.before(stock.url) as between, stack.gateway(team.folder, between.url) as running:
        team.url, team.log, team.between = running.url, running.log, between
        yield team


def test_the_metrics_and_the_log_follow_a_review_and_hold_none_of_it(watched):
    review = watched.paused("batched", script("confidential"))
    stack.eventually(lambda: metrics(watched)["reviews_waiting",] == 1)
    assert 0 < metrics(watched)["oldest_review_seconds",] < 120
    assert [get(watched, "metrics", name).status_code for name in (None, "reviewer")] == [401, 403]

    with watched.blocking("reviewer") as desk:
        desk.decide(review, Approve())

    stack.eventually(lambda: metrics(watched).get(("events_total", "run.finished")) == 1)
    now, log = metrics(watched), watched.log.read_text()
    counts = ("reviews_waiting", "deliveries_open", "decision_seconds_count")
    assert [now[name,] for name in counts] == [0, 0, 1]
    told = [line.split()[2] for line in log.splitlines() if review.id in line]
    assert told == ["review.created", "review.decided", "review.approved", "run.finished"]
    assert "confidential" not in log + str(now)


def test_health_fails_while_the_server_or_the_ledger_does(watched):
    def becomes(status, failing):
        stack.eventually(lambda: get(watched, "health").json()["failing"] == failing)
        assert get(watched, "health").status_code == status

    becomes(200, [])
    watched.between.refuse(".*", 503)
    becomes(503, ["follower"])
    stack.eventually(lambda: metrics(watched)["follower_lag_seconds",] > 2)
    watched.between.refusals = 0
    becomes(200, [])

    (file,) = (watched.folder / ".signoff").glob("*.db")
    with sqlite3.connect(file, isolation_level=None) as ledger:
        ledger.execute("ALTER TABLE signoff_head RENAME TO elsewhere")
        becomes(503, ["ledger", "follower"])
        ledger.execute("ALTER TABLE elsewhere RENAME TO signoff_head")
    becomes(200, [])

"""The console's limits, at their edge and just past it, under a cap on memory and time."""

import os
from concurrent.futures import ThreadPoolExecutor
from functools import reduce

import pytest
import streamlit as st
from streamlit.testing.v1 import AppTest

from benchmarks.trail import trail_of
from reviewer_ui import refresh_rate
from reviewer_ui.screens import bulk, numbers
from reviewer_ui.session import TabSignIn
from signoff import Approve, BlockingDesk
from tests.console.app import App
from tests.console.test_forms import asking
from tests.support import foreign
from tests.support.cap import capped
from tests.support.foreign import script
from tests.support.talk import paused
from tests.support.team import token

LARGE = """
from theirs import line

# With the start and the end, 150 nodes and 151.
edge, past = (line(*(f"n{n}" for n in range(k)), interrupt_before=["n1"]) for k in (148, 149))
"""


@pytest.fixture(autouse=True)
def cap(in_process):
    with capped():
        yield


@pytest.mark.parametrize(
    ("args", "fields"),
    [
        ({f"k{n}": n for n in range(50)}, 50),
        ({f"k{n}": n for n in range(51)}, 0),
        (reduce(lambda inner, _: {"k": inner}, range(4), 1), 1),
        (reduce(lambda inner, _: {"k": inner}, range(5), 1), 0),
    ],
)
def test_past_the_most_fields_the_rest_is_json(stock, args, fields):
    app = App(asking(stock, None, args)).click("Edit")

    assert (len(app.at.number_input), len(app.at.text_area)) == (fields, not fields)


@pytest.mark.heavy
def test_reviews_past_the_most_that_go_together_are_left_waiting(stock, monkeypatch, long):
    most = 100
    if not long:
        monkeypatch.setattr(bulk, "MOST", most := 2)
    with ThreadPoolExecutor(10) as pool:
        reviews = list(pool.map(lambda n: paused(stock, "batched", script(n)), range(most + 1)))

    app = App().until(lambda app: app.at.session_state["own-QueuePosition"].count > most)
    place = app.at.session_state["own-QueuePosition"]
    for page in range(place.pages):  # a row can be ticked only once it has been shown
        place.page = page
        app.at.session_state["rows"] = {"selected": [review.id for review in reviews]}
        app.run()
    app.click("Approve selected").sees(f"At most {most} go together")
    app.click(f"Approve these {most}")

    app.sees(f"{most} of {most} finished")
    assert sorted(len(stock.effects(review)) for review in reviews) == [0] + [1] * most


@pytest.mark.long
def test_a_graph_past_the_most_nodes_is_not_drawn(tmp_path):
    (tmp_path / "large.py").write_text(LARGE)
    graphs, drawn = {name: f"large:{name}" for name in ("edge", "past")}, []
    with foreign.server(tmp_path, graphs=graphs) as server:
        os.environ["SIGNOFF_URL"] = server.url
        for name in graphs:
            app = App(paused(server, name, {"note": ""}))
            app.at.session_state["details"] = True
            drawn.append(bool(app.run().at.get("graphviz_chart")))

    assert drawn == [True, False]
    assert "too large to draw" in app.at.caption[-1].value


def test_with_more_tabs_each_refreshes_less_often(monkeypatch):
    app, timers, fragment = App(), [], st.fragment
    monkeypatch.setattr(st, "fragment", lambda **o: timers.append(o["run_every"]) or fragment(**o))

    for others, seconds in ((3, 0.4), (4, 1), (9, 1), (10, 2), (20, 3)):
        for tab in range(others):
            refresh_rate.tabs().seconds(tab)
        app.run()
        assert timers == [seconds]
        timers.clear()

    refresh_rate.tabs.clear()
    crowded = """from reviewer_ui import refresh_rate
refresh_rate.refreshing(lambda: [refresh_rate.tabs().seconds(n) for n in range(10)], "part")"""
    AppTest.from_string(crowded).run(timeout=60)
    assert timers == [0.4, 2]  # they came during a refresh, so the timer was set again


def test_a_tab_that_has_fallen_silent_slows_no_other():
    now = 0
    tabs = refresh_rate.Tabs(lambda: now)
    assert [tabs.seconds(tab) for tab in range(11)][-1] == 2
    now = 31
    assert tabs.seconds(0) == 0.4


@pytest.mark.parametrize(("most", "warned"), [(3, False), (1, True)])
@pytest.mark.heavy
def test_the_numbers_say_when_they_leave_entries_out(stock, monkeypatch, most, warned):
    with BlockingDesk(stock.url) as desk:
        for n in range(2):
            desk.decide(paused(stock, "batched", script(n)), Approve())
        monkeypatch.setattr(numbers, "MOST_EVENTS", most + len(list(desk.trail())) - 2)

    page = AppTest.from_string("from reviewer_ui.screens import numbers; numbers.draw()")

    assert any("Only the newest" in each.value for each in page.run(timeout=60).html) == warned


@pytest.mark.long
def test_the_numbers_leave_out_what_is_past_the_most_at_full_size():
    page = AppTest.from_string("from reviewer_ui.screens import numbers; numbers.draw()")
    page.session_state["own-TabSignIn"] = TabSignIn(token("admin"))
    with trail_of(50_100) as os.environ["SIGNOFF_URL"]:
        page.run(timeout=300)

    assert any("Only the newest 50,000 entries" in each.value for each in page.html)

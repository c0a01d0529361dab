"""The console's limits, at their edge and just past it."""

from concurrent.futures import ThreadPoolExecutor
from functools import reduce

import pytest
from streamlit.testing.v1 import AppTest

from reviewer_ui.screens import bulk, numbers
from reviewer_ui.views import graph
from signoff import Approve, BlockingDesk
from tests.console.app import App
from tests.console.test_forms import asking
from tests.support.foreign import script
from tests.support.talk import paused

pytestmark = pytest.mark.usefixtures("in_process")


@pytest.mark.parametrize(
    ("args", "fields"),
    [
        ({f"k{n}": n for n in range(50)}, 50),
        ({f"k{n}": n for n in range(51)}, 0),
        (reduce(lambda inner, _: {"k": inner}, range(3), 1), 1),
        (reduce(lambda inner, _: {"k": inner}, range(4), 1), 0),
    ],
)
def test_past_the_most_fields_the_rest_is_json(stock, args, fields):
    app = App(asking(stock, None, args)).click("Edit")

    assert (len(app.at.number_input), len(app.at.text_area)) == (fields, not fields)


def test_reviews_past_the_most_that_go_together_are_left_waiting(stock, monkeypatch):
    monkeypatch.setattr(bulk, "MOST", 2)
    with ThreadPoolExecutor() as pool:
        reviews = list(pool.map(lambda n: paused(stock, "batched", script(n)), range(3)))
    monkeypatch.setattr(bulk.browser, "selected", lambda _: [review.id for review in reviews])

    app = App().until(lambda app: len(app.rows) == 3)
    app.click("Approve selected").sees("At most 2 go together").click("Approve these 2")

    app.sees("2 of 2 finished")
    assert sorted(len(stock.effects(review)) for review in reviews) == [0, 1, 1]


@pytest.mark.parametrize(("most", "drawn"), [(4, True), (3, False)])
def test_a_graph_past_the_most_nodes_is_not_drawn(stock, monkeypatch, most, drawn):
    monkeypatch.setattr(graph, "MOST_NODES", most)
    app = App(paused(stock, "static", script(1)))
    app.at.session_state["details"] = True

    assert bool(app.run().at.get("graphviz_chart")) == drawn


@pytest.mark.parametrize(("most", "warned"), [(3, False), (1, True)])
def test_the_numbers_say_when_they_leave_entries_out(stock, monkeypatch, most, warned):
    with BlockingDesk(stock.url) as desk:
        for n in range(2):
            desk.decide(paused(stock, "batched", script(n)), Approve())
        monkeypatch.setattr(numbers, "MOST_EVENTS", most + len(list(desk.trail())) - 2)

    page = AppTest.from_string("from reviewer_ui.screens import numbers; numbers.draw()")

    assert any("Only the newest" in each.value for each in page.run(timeout=60).html) == warned

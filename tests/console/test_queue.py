"""The queue, the links and the language."""

import os
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from langgraph_sdk import get_sync_client
from streamlit.testing.v1 import AppTest

from reviewer_ui.thread_cache import ThreadCache
from signoff.desk import Snapshot
from tests.console.app import App, acting
from tests.support import web
from tests.support.foreign import script
from tests.support.stack import eventually, free_port
from tests.support.talk import paused

pytestmark = pytest.mark.usefixtures("in_process")


@pytest.mark.long
def test_filters_search_pages_and_the_total(stock):
    paused(stock, "question", {"ask": "Which Region?"})
    with ThreadPoolExecutor(10) as pool:
        list(pool.map(lambda n: paused(stock, "batched", script(f"job {n}")), range(26)))
    paused(stock, "static", script("last"))
    app = App().sees("Waiting 28 ")

    assert (len(app.rows), app.rows[0]) == (25, "Question just now Which Region? question")
    app.at.pagination[0].set_value(2).run()
    assert app.run().rows[2:] == ["act just now last static"]

    def found(**filters):
        app.at.session_state["filter"] = True
        app.run().fill(**{"Search": "", "Agent": None, "Tool": None, "Kind": None} | filters)
        return app.run().rows

    assert found(Agent="static") == found(Kind="breakpoint") == ["act just now last static"]
    assert len(found(Search=" ｒｅｇｉｏｎ which ")) == 1
    assert found(Tool="act", Search="region") == []
    assert "No review matches" in app.text
    found(Tool="act")
    assert "Waiting 27 of 28" in app.text


def test_a_search_that_hides_the_open_review_opens_the_first_hit_or_nothing(stock):
    hidden, hit, _ = acting(stock, "hidden", "hit", "another hit")
    app = App(hidden).until(lambda app: len(app.rows) == 3)

    assert app.fill(Search="hit").run().at.query_params["review"] == hit.id
    assert app.fill(Search="hi").run().at.query_params["review"] == hit.id
    assert app.fill(Search="nowhere").run().buttons == []


def test_a_review_that_someone_changed_cannot_be_sent(stock, their_desk):
    review = paused(stock, "stops", {"note": "old"})
    app = App(review)

    their_desk.save(review, {"note": "new"})

    assert app.sees("This review no longer waits").button("Approve").disabled
    app.sees("The agent now waits on").click("Open that review").click("Approve")
    eventually(lambda: stock.effects(review) == [("a", "old"), ("b", "new")])


def test_while_the_server_is_silent_it_says_that_it_is_loading():
    released = threading.Event()
    with web.serve(lambda _: released.wait(60)) as os.environ["SIGNOFF_URL"]:
        text = App().text
        released.set()

    assert ("Loading the queue" in text, "Nothing is waiting" in text) == (True, False)


def test_with_the_server_down_it_says_how_to_start_it():
    os.environ["SIGNOFF_URL"] = f"127.0.0.1:{free_port()}"
    app = App()

    for page in ("reviews", "threads", "task"):
        app.go_to(page).sees("The server is not answering").sees("signoff up")


@pytest.mark.long
def test_on_a_threads_page_its_reviews_come_one_at_a_time(stock):
    review = paused(stock, "per_call", script(["one", "two"]))
    app = App().go_to("task", thread=review.thread_id).sees("1 of 2 The agent says ok act N one")

    app.click("Approve").sees("your decision The agent says ok act N two").click("Approve")

    eventually(lambda: sorted(call["n"] for _, call in stock.effects(review)) == ["one", "two"])


def test_a_jammed_thread_shows_its_error_and_is_repaired(stock):
    thread_id = paused(stock, "batched", script(1)).thread_id
    with get_sync_client(url=stock.url, api_key=None) as sdk:
        sdk.runs.wait(
            thread_id, "batched", command={"resume": {"decisions": []}}, raise_error=False
        )
    app = App().sees("Number of human decisions (0)")

    app.click("Repair").click("Approve").sees("act ran")

    app.until(lambda app: "Needs attention" not in app.text)
    assert stock.effects(thread_id) == [("act", {"n": 1})]


def test_a_review_has_its_own_link_and_one_to_studio(stock):
    review = paused(stock, "static", script(1))

    app = App(f" “{review.id.upper()}”。")

    markup = "".join(each.value for each in app.at.html)
    assert f'href="?review={review.id}"' in markup
    assert f"/studio/thread/{review.thread_id}?baseUrl={stock.url}" in markup
    assert (app.buttons[0], stock.effects(review)) == ("Approve", [])


@pytest.mark.parametrize(
    ("link", "told"),
    [("nonsense", "is not the id of a review"), ("0" * 32, "not found")],
)
def test_a_bad_link_says_so(stock, link, told):
    assert told in App(link).text


@pytest.mark.long
def test_a_queue_of_unreadable_threads_shows_why(stock):
    with get_sync_client(url=stock.url, api_key=None) as sdk, ThreadPoolExecutor(10) as pool:
        for review in pool.map(lambda n: paused(stock, "batched", script(n)), range(27)):
            sdk.threads.update(review.thread_id, metadata={"graph_id": "renamed"})

    App().sees("'renamed' not found")


def test_a_breakpoint_beside_a_question_can_be_reached(stock):
    paused(stock, "mixed", {"note": ""})
    app = App().sees("The agent now waits on: Before sub/gated")

    assert app.click("Open that review").buttons[0] == "Approve"


def test_a_long_conversation_shows_its_end_first(stock):
    earlier = [["user", f"message {n}."] for n in range(100)]
    app = App(paused(stock, "batched", {"messages": [*earlier, ["user", script(1)]]}))
    assert ("message 82." in app.text, "message 81." in app.text) == (True, False)

    app.click("Show earlier messages (82)")

    assert "message 42." in app.text


def test_the_language_follows_the_browser_and_can_be_switched(stock):
    app = App(paused(stock, "batched", script(1)), locale="zh-TW")
    assert app.buttons[0] == "批准"

    assert app.click("English").buttons[0] == "Approve"


def test_a_refresh_that_set_out_before_a_click_does_not_undo_it(stock):
    first, second = (paused(stock, "batched", script(word)) for word in ("first", "second"))
    app = App(first).until(lambda app: len(app.rows) == 2).click("Approve")

    app.at.query_params["review"] = first.id

    assert (app.run().buttons[0], app.at.query_params["review"]) == ("Approve", second.id)


def test_the_address_counts_again_only_once_the_browser_has_sent_it_back():
    def page():
        import streamlit as st

        from reviewer_ui.screens.queue_position import QueuePosition

        place = QueuePosition()
        place.point_to("new")
        place.listen()  # in the parts that the click redraws, not from the browser
        for address in ("old", "new", "old"):
            st.query_params["review"] = address
            place.listen()
            st.text(place.asked)

    assert [each.value for each in AppTest.from_function(page).run().text] == ["new", "new", "old"]


def test_a_decision_that_ends_while_the_page_is_drawn_is_noticed():
    readings, redrawn = ThreadCache(), []
    for thread, stages in (("a", ["taken"]), (None, []), ("a", ["done"])):
        readings.on_screen = thread
        redrawn.append(readings.redraw(Snapshot(), stages))

    assert redrawn == [False, False, True]

"""Stages, grants, comments and a requester's own page."""

import os

import pytest
import streamlit as st

from tests.console.app import App
from tests.guard.test_approvals import STAGES
from tests.support import stack
from tests.support.foreign import script
from tests.support.team import token


@pytest.fixture(autouse=True)
def staged(team):
    os.environ["SIGNOFF_URL"] = team.configure(STAGES).url
    yield
    st.cache_resource.clear()


def test_a_review_shows_whose_turn_it_is_and_a_grant_is_given_and_revoked(team):
    review = team.paused("batched", script(500))
    dba = App(review, token=token("dba"))
    assert "Stage 1 Its turn now 0 of 1 approvals, from stranger Stage 2 Later" in dba.text
    assert (dba.button("Approve").disabled, "not your turn yet" in dba.text) == (True, True)

    manager = App(token=token("stranger")).sees("Its turn now")
    assert "Stage 1 of 2 · With stranger" in manager.rows[0]
    manager.click("Approve for a while…").sees("each later call of act").click("Approve and grant")
    dba.sees("Approved by stranger · By a grant: stranger")
    manager.go_to("grants").sees("stranger approves act").click("Revoke")

    manager.sees("No grant is in force.")
    assert team.effects(review) == []
    dba.click("Approve (last approval)")
    assert stack.eventually(lambda: team.effects(review)) == [("act", {"n": 500})]


def test_a_requester_reads_a_comment_and_withdraws(team):
    review = team.paused("batched", script(1))
    manager = App(review, token=token("stranger"))
    manager.at.session_state[f"open-comment-{review.id}"] = True
    manager.run().at.text_area(f"comment-{review.id}").set_value("<b>Why?</b>")
    manager.at.session_state[f"open-comment-{review.id}"] = True
    manager.click("Send comment")

    asker = App(review, token=token("asker"))
    assert "Withdraw" in asker.buttons
    asker.go_to("requests").sees("from stranger").sees("<b>Why?</b>").click("Withdraw")

    asker.sees("Withdrawn")
    assert (team.effects(review), team.story(review)[-1]) == (
        [],
        ("asker", "withdrawal", "applied"),
    )

"""The console under `AppTest`, before a real server."""

import html
import json
import re

from streamlit.testing.v1 import AppTest

from reviewer_ui.accounts import accounts
from reviewer_ui.session import TabSignIn
from tests.support.foreign import script
from tests.support.stack import ROOT, eventually
from tests.support.talk import paused

# AppTest itself can switch only to a page that is a file.
SCRIPT = f"""
import runpy
import streamlit as st

if going := st.session_state.pop("going", None):
    st.switch_page(st.Page(lambda: None, url_path=going[0]), query_params=going[1])
runpy.run_path({str(ROOT / "reviewer_ui/app.py")!r})
"""


def acting(server, *values):
    """A review of `act(n=value)` for each."""
    return [paused(server, "batched", script(value)) for value in values]


def words(markup):
    return " ".join(html.unescape(re.sub(r"</?(ins|del|mark)>|<[^>]*>", gap, markup)).split())


def same(label, name):
    """A schema's title is its name, in capitals and with spaces."""
    return label.lower().replace(" ", "_") == name.lower().replace(" ", "_")


def gap(match):
    return "" if match[1] else " "


class App:
    def __init__(self, review=None, *, token=None, after="next", **context):
        self.at = AppTest.from_string(SCRIPT, default_timeout=60)
        self.at.context = context
        if token:
            self.at.session_state["own-TabSignIn"] = TabSignIn(
                token, accounts().issue(token, "a browser")
            )
        if review:
            self.at.query_params["review"] = getattr(review, "id", review)
        self.run().at.session_state["after"] = after
        self.run()  # the first drawing has only the rows

    def run(self):
        assert not self.at.run().exception
        return self

    @property
    def text(self):
        return words(" ".join(each.value for each in self.at.html if "<style>" not in each.value))

    @property
    def rows(self):
        (data,) = [c.proto.json for c in self.at.get("bidi_component") if "<ul" in c.proto.json]
        markup = json.loads(json.loads(data))["html"]
        return [words(row) for row in re.findall("<a .*?</a>", markup)]

    @property
    def buttons(self):
        return [each.label for each in self.at.form_submit_button if each.label != "keep"]

    def go_to(self, page, **query):
        self.at.session_state["going"] = page, query
        return self.run()

    def until(self, check):
        eventually(lambda: check(self.run()))
        return self

    def sees(self, text):
        return self.until(lambda app: text in app.text)

    def field(self, label):
        kinds = ("text_input", "text_area", "number_input", "selectbox", "checkbox")
        return [each for kind in kinds for each in self.at.get(kind) if same(each.label, label)][-1]

    def fill(self, **values):
        for label, value in values.items():
            self.field(label).set_value(value)
        return self

    def button(self, label, number=0):
        return [each for each in self.at.button if each.label == label][number]

    def click(self, label, number=0):
        self.button(label, number).click()
        assert not self.at.run().exception
        return self

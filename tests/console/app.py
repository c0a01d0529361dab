"""The console under `AppTest`, before a real server."""

import html
import json
import re

from streamlit.testing.v1 import AppTest

from tests.support.stack import ROOT, eventually


def words(markup):
    return " ".join(html.unescape(re.sub(r"</?(ins|del|mark)>|<[^>]*>", gap, markup)).split())


def gap(match):
    return "" if match[1] else " "


class App:
    def __init__(self, review=None, **context):
        self.at = AppTest.from_file(str(ROOT / "reviewer_ui/app.py"), default_timeout=60)
        self.at.context = context
        if review:
            self.at.query_params["review"] = getattr(review, "id", review)
        self.run().run()  # the first drawing has only the rows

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

    def until(self, check):
        eventually(lambda: check(self.run()))
        return self

    def sees(self, text):
        return self.until(lambda app: text in app.text)

    def field(self, label):
        kinds = ("text_input", "text_area", "number_input", "selectbox", "checkbox")
        return [each for kind in kinds for each in self.at.get(kind) if each.label == label][-1]

    def fill(self, **values):
        for label, value in values.items():
            self.field(label).set_value(value)
        return self

    def click(self, label):
        next(each for each in self.at.button if each.label == label).click()
        assert not self.at.run().exception
        return self

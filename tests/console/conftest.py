import os

import pytest
import streamlit as st

from signoff import BlockingDesk
from tests.conftest import emptied
from tests.support import proxy, stack
from tests.support.browser import chromium


# Not for the whole session: while Playwright runs, no async test can.
@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
        yield browser


@pytest.fixture(scope="module")
def shared_context(browser):
    """Its cache spares each test the download and compilation of Streamlit's scripts."""
    return browser.new_context(viewport={"width": 1440, "height": 900}, locale="en-GB")


@pytest.fixture
def new_page(browser):
    """Makes pages that share no cookie with any other."""
    contexts = []

    def new(locale="en-GB", width=1440, **options):
        viewport = {"width": width, "height": 900}
        contexts.append(browser.new_context(viewport=viewport, locale=locale, **options))
        moving_on(contexts[-1])
        return contexts[-1].new_page()

    yield new
    for context in contexts:
        context.close()


@pytest.fixture(scope="session")
def stock_console(stock, tmp_path_factory):
    """The console alone, before a stock server. A proxy between them can refuse a request."""
    folder = tmp_path_factory.mktemp("console")
    with proxy.before(stock.url) as between, stack.console(folder, between.url) as running:
        stock.console, stock.proxy = running.console, between
        yield stock


@pytest.fixture
def theirs(stock_console):
    stock_console.proxy.refusals = 0
    (stock_console.folder / "effects.jsonl").unlink(missing_ok=True)
    return emptied(stock_console)


def moving_on(context):
    """As for someone who has chosen to have a decision open the next review."""
    context.add_cookies([{"name": "signoff_after", "value": "next", "url": "http://127.0.0.1"}])


@pytest.fixture
def page(shared_context):
    moving_on(shared_context)
    yield shared_context.new_page()
    for page in shared_context.pages:
        page.close()
    shared_context.clear_cookies()


@pytest.fixture
def their_desk(stock):
    with BlockingDesk(stock.url) as desk:
        yield desk


@pytest.fixture
def in_process(stock):
    """For `App`, which runs the console in this process."""
    os.environ["SIGNOFF_URL"] = emptied(stock).url
    yield
    st.cache_resource.clear()

import os

import pytest
import streamlit as st

from tests.conftest import emptied
from tests.support import proxy, stack
from tests.support.browser import chromium


# Not for the whole session: while Playwright runs, no async test can.
@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
        yield browser


@pytest.fixture
def new_page(browser):
    def new(locale="en-GB", width=1440, **options):
        viewport = {"width": width, "height": 900}
        return browser.new_context(viewport=viewport, locale=locale, **options).new_page()

    yield new
    for context in browser.contexts:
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


@pytest.fixture
def page(new_page):
    return new_page()


@pytest.fixture
def in_process(stock):
    """For `App`, which runs the console in this process."""
    os.environ["SIGNOFF_URL"] = emptied(stock).url
    yield
    st.cache_resource.clear()

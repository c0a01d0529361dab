import pytest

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


@pytest.fixture
def page(new_page):
    return new_page()

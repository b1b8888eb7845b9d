import pytest

from tests.browser.chromium import chromium, new_page, sign_in
from tests.integration.web.served import hide_real_clis, shared_server

__all__ = ["shared_server"]


@pytest.fixture(scope="module")
def browser():
    with chromium() as launched:
        yield launched


@pytest.fixture
def web(shared_server, stack):
    hide_real_clis(stack)
    return shared_server


@pytest.fixture
def visit(browser, web):
    """Opens pages. A script's error, a breach of the policy or a request to elsewhere fails the test."""
    pages, problems = [], []

    def open_page(**options):
        pages.append(page := new_page(browser, web, **options))
        page.on("pageerror", lambda error: problems.append(error))
        page.on("console", lambda said: "Content Security" in said.text and problems.append(said.text))
        page.on("request", lambda asked: asked.url.startswith(web.url) or problems.append(asked.url))
        return page

    yield open_page
    for page in pages:
        page.close()
    assert problems == []


@pytest.fixture
def page(visit, web):
    """The dashboard, signed in."""
    return sign_in(visit(), web.new_link())

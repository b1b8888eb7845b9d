"""The Chromium on PATH, kept to loopback, and a dashboard in it."""

import shutil
from contextlib import contextmanager

from playwright.sync_api import Locator, LocatorAssertions, expect, sync_playwright

from tests.browser.patience import patient
from tests.stack import PATIENCE_SECONDS

NAMES = ("chromium", "chromium-browser", "google-chrome")
QUIET = (
    *("--disable-gpu", "--disable-quic", "--no-first-run", "--no-proxy-server"),
    *("--disable-background-networking", "--disable-component-update", "--disable-sync"),
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1, EXCLUDE localhost",
)
DESKTOP = {"width": 1280, "height": 860}
PHONE = {"width": 390, "height": 780}


@contextmanager
def chromium():
    program = next(filter(None, map(shutil.which, NAMES)), None)
    assert program, f"Install Chromium: none of {', '.join(NAMES)} is on PATH."
    expect.set_options(timeout=PATIENCE_SECONDS * 1000)
    with (
        patient(Locator),
        patient(LocatorAssertions),
        sync_playwright() as playwright,
        playwright.chromium.launch(executable_path=program, args=QUIET) as browser,
    ):
        yield browser


def new_page(browser, web, **options):
    """A page of a browser that has never been here."""
    return browser.new_page(**{"base_url": web.url, "locale": "en-US", "viewport": DESKTOP, **options})


def sign_in(page, link):
    page.goto(link)
    page.get_by_role("navigation").wait_for()
    return page

"""Makes Playwright wait for a locator to match one element, as it waits for everything else.

By itself it fails at once on several, though the page may be about to take the others away.
"""

import time
from functools import wraps
from unittest import mock

from playwright.sync_api import Error

from tests.stack import PATIENCE_SECONDS


def _patient(method):
    @wraps(method)
    def call(*args, **options):
        deadline = time.monotonic() + options.get("timeout", PATIENCE_SECONDS * 1000) / 1000
        while True:
            try:
                return method(*args, **options)
            except (Error, AssertionError) as error:  # That one comes before anything is done.
                if "strict mode violation" not in str(error) or time.monotonic() > deadline:
                    raise
            time.sleep(0.02)

    return call


def patient(kind):
    """A context in which each public method of that class waits so."""
    public = {name: each for name, each in vars(kind).items() if callable(each) and name[0] != "_"}
    return mock.patch.multiple(kind, **{name: _patient(each) for name, each in public.items()})

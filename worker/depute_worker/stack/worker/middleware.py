"""Loading the Dramatiq middleware that the config names."""

from pkgutil import resolve_name

import dramatiq
from dramatiq.results import Results

from depute.config.settings import UNSAFE_MIDDLEWARE
from depute.errors import BadInput


def load_middleware(names: list[str]) -> list[dramatiq.Middleware]:
    return [middleware for middleware in map(_load, names) if middleware]


def _load(name: str) -> dramatiq.Middleware | None:
    try:
        kind = resolve_name(name)
        if kind is Results:  # The broker has one already, on the jobs' own records.
            return None
        middleware = kind()
    except Exception as error:
        raise BadInput(
            f"worker.middleware: {name} cannot be loaded ({type(error).__name__}: {error}). It must be"
            " installed beside depute, and take no arguments. Mend it, or remove it from the config."
        ) from None
    if not isinstance(middleware, dramatiq.Middleware):
        raise BadInput(f"worker.middleware: {name} is not a dramatiq.Middleware. Remove it from the config.")
    for unsafe, advice in UNSAFE_MIDDLEWARE.items():
        if isinstance(middleware, getattr(dramatiq.middleware, unsafe)):
            raise BadInput(f"worker.middleware: {name} is a kind of {unsafe}, which {advice}.")
    return middleware

"""One driver for each CLI's dialect, found by name."""

from pkgutil import resolve_name

from depute.config.backends import DRIVER_ENTRY_POINTS, DRIVERS
from depute.errors import BadInput
from depute_worker.drivers.driver import Driver


def load_driver(name: str) -> type[Driver]:
    """A built-in driver, or one that another package offers. Only that one is imported."""
    return resolve_name(f"{__name__}.{DRIVERS[name]}") if name in DRIVERS else _load_from_package(name)


def _load_from_package(name: str) -> type[Driver]:
    from importlib.metadata import entry_points  # Slow to import, and seldom needed.

    offered = entry_points(group=DRIVER_ENTRY_POINTS)
    if name not in offered.names:
        known = ", ".join(sorted({*DRIVERS, *offered.names}))
        raise BadInput(
            f"there is no driver named {name!r}; use one of: {known}",
            code="no_driver",
            name=name,
            known=known,
        )
    entry = offered[name]
    try:
        driver = entry.load()
    except Exception as error:
        raise BadInput(
            f"driver {name!r} failed to load ({error}); reinstall its package",
            code="driver_broken",
            name=name,
            error=error,
        ) from error
    if not (isinstance(driver, type) and issubclass(driver, Driver)):
        raise BadInput(
            f"driver {name!r} points to {entry.value}, which must be a subclass of Driver",
            code="not_a_driver",
            name=name,
            value=entry.value,
        )
    return driver

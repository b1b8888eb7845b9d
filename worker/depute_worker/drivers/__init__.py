"""One driver for each CLI's dialect, found by name."""

from importlib import import_module

from depute.errors import BadInput
from depute_worker.drivers.driver import Driver

ENTRY_POINT_GROUP = "depute.drivers"

#: From a name to a module of this package and its class. Only the one that is asked for is imported.
BUILT_IN = {
    "opencode": ("opencode", "OpenCodeDriver"),
    "pi": ("pi", "PiDriver"),
    "claude": ("claude", "ClaudeDriver"),
    "codebuddy": ("codebuddy", "CodeBuddyDriver"),
    "qoder": ("qoder", "QoderDriver"),
    "qodercn": ("qoder", "QoderDriver"),
    "codex": ("codex", "CodexDriver"),
    "gemini": ("gemini", "GeminiDriver"),
    "cursor": ("cursor", "CursorDriver"),
    "command": ("command", "CommandDriver"),
    "acp": ("acp.driver", "AcpDriver"),
    "cursor-acp": ("cursor_acp", "CursorAcpDriver"),
}


def load_driver(name: str) -> type[Driver]:
    """A built-in driver, or one that another package offers through an entry point."""
    if name not in BUILT_IN:
        return _load_from_package(name)
    module, class_name = BUILT_IN[name]
    driver: type[Driver] = getattr(import_module(f"{__name__}.{module}"), class_name)
    return driver


def _load_from_package(name: str) -> type[Driver]:
    from importlib.metadata import entry_points  # Slow to import, and seldom needed.

    offered = entry_points(group=ENTRY_POINT_GROUP)
    if name not in offered.names:
        known = ", ".join(sorted({*BUILT_IN, *offered.names}))
        raise BadInput(f"there is no driver named {name!r}; use one of: {known}")
    entry = offered[name]
    try:
        driver = entry.load()
    except Exception as error:
        raise BadInput(f"driver {name!r} failed to load ({error}); reinstall its package") from error
    if not (isinstance(driver, type) and issubclass(driver, Driver)):
        raise BadInput(f"driver {name!r} points to {entry.value}, which must be a subclass of Driver")
    return driver

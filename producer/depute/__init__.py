"""A task queue for coding agents. Start with `Client`."""

from importlib import import_module

__version__: str

TYPE_CHECKING = False
if TYPE_CHECKING:
    from depute._exports import *  # noqa: F403
else:
    # Loaded on first use, so that the supervisor and `--help` pay for neither pydantic nor redis.
    def __getattr__(name: str) -> object:
        if name == "__version__":
            return import_module("importlib.metadata").version("depute")
        exports = import_module("depute._exports")
        if name != "__all__" and name not in exports.__all__:
            raise AttributeError(f"module 'depute' has no attribute {name!r}")
        return getattr(exports, name)

    def __dir__() -> list[str]:
        return [*__getattr__("__all__"), "__version__"]

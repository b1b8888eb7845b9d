"""The config as a worker sees it: the current file, or the last good one while that is broken."""

import structlog

from depute.config.home import Home
from depute.config.settings import Settings, parse_settings, read_config
from depute.errors import BadInput
from depute.formats.files import write_whole

log = structlog.get_logger()


class WorkerConfig:
    def __init__(self, home: Home) -> None:
        self._home = home
        # On disk, since a worker that restarts in the night must still take up its job.
        self._copy = home.folder("stack") / "last-good-config.toml"
        self._good = self._copy.read_text("utf-8") if self._copy.exists() else ""
        self._complaint: str | None = None

    def current(self) -> Settings:
        source = str(self._home.config_file)
        try:
            text = read_config(self._home)
            settings = parse_settings(text, source)
        except BadInput as error:
            if self._complaint != str(error):
                self._complaint = str(error)
                log.warning("config is broken; keeping the last good one", error=self._complaint)
            return parse_settings(self._good, source)
        if text != self._good:
            write_whole(self._copy, text.encode())
            self._good = text
        return settings

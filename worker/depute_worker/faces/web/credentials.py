"""The API's token, and the tickets that a browser trades for it.

A link is printed, logged, put on a command line and kept in a history, so it holds a ticket and never the
token: one that is worthless once used, and soon even if not.
"""

import hashlib
import secrets
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from depute.config.caller import require_person
from depute.config.home import Home
from depute.formats.files import write_whole
from depute.formats.locks import is_held, wait_for_lock

SECRET_BYTES = 32
TICKET_SECONDS = 3600


class Credentials:
    def __init__(self, home: Home) -> None:
        require_person(home, "serve the HTTP API or read its token")
        self._folder = home.folder("http")
        file = self._folder / "token"
        with wait_for_lock(self._folder / "lock"):
            if not (file.exists() and file.read_bytes().strip()):
                write_whole(file, secrets.token_hex(SECRET_BYTES).encode())
        self.token = file.read_text().strip()

    def accepts(self, authorization: str) -> bool:
        scheme, _, given = authorization.partition(" ")
        same = secrets.compare_digest(given.strip().encode(), self.token.encode())
        return same and scheme.lower() == "bearer"

    @contextmanager
    def serving_at(self, host: str, port: int) -> Iterator[None]:
        """Within this block, `server_address` finds this server."""
        file = self._folder / f"{host} {port}.server"
        with wait_for_lock(file):
            file.touch()
            try:
                yield
            finally:
                file.unlink(missing_ok=True)

    def server_address(self) -> tuple[str, int] | None:
        """The host and port of the last server to start that still runs."""
        running = [file for file in self._folder.glob("*.server") if is_held(file)]
        if not running:
            return None
        host, port = max(running, key=lambda file: file.stat().st_mtime_ns).stem.split()
        return host, int(port)

    def sign_in_link(self, host: str, port: int) -> str:
        self._drop_expired_tickets()
        ticket = secrets.token_hex(SECRET_BYTES // 2)
        self._ticket_file(ticket).touch(0o600)
        # Browsers do not send the fragment, so it reaches no proxy's log.
        return f"http://{f'[{host}]' if ':' in host else host}:{port}/#ticket={ticket}"

    def redeem(self, ticket: str) -> bool:
        self._drop_expired_tickets()
        try:
            self._ticket_file(ticket).unlink()
        except FileNotFoundError:
            return False
        return True

    def _ticket_file(self, ticket: str) -> Path:
        return self._folder / f"{hashlib.sha256(ticket.encode()).hexdigest()}.ticket"

    def _drop_expired_tickets(self) -> None:
        for file in self._folder.glob("*.ticket"):
            with suppress(FileNotFoundError):
                if time.time() - file.stat().st_mtime > TICKET_SECONDS:
                    file.unlink()

"""How much of a Cursor plan is used. The call is undocumented and takes the CLI's token, so it is opt-in."""

import json
import os
import subprocess
import sys
from contextlib import suppress
from datetime import datetime
from http.client import HTTPException
from pathlib import Path
from urllib.request import Request, urlopen

from pydantic import AliasPath, ConfigDict, Field

from depute.config.home import Home
from depute.config.settings import load_settings
from depute.errors import DeputeError
from depute.outcome import Record

ENDPOINT = "https://api2.cursor.sh/aiserver.v1.DashboardService/GetCurrentPeriodUsage"
REPLY_SECONDS = 10
MAX_REPLY_BYTES = 2**20


class Quota(Record):
    """Cursor may leave out any of these."""

    model_config = ConfigDict(validate_by_name=True)

    cycle_start: datetime | None = Field(None, validation_alias="billingCycleStart")
    cycle_end: datetime | None = Field(None, validation_alias="billingCycleEnd")
    percent_used: float | None = Field(None, validation_alias=AliasPath("planUsage", "totalPercentUsed"))
    auto_percent_used: float | None = Field(None, validation_alias=AliasPath("planUsage", "autoPercentUsed"))
    api_percent_used: float | None = Field(None, validation_alias=AliasPath("planUsage", "apiPercentUsed"))
    spent_cents: float | None = Field(None, validation_alias=AliasPath("planUsage", "totalSpend"))
    included_cents: float | None = Field(None, validation_alias=AliasPath("planUsage", "includedSpend"))
    limit_cents: float | None = Field(None, validation_alias=AliasPath("planUsage", "limit"))

    def text(self) -> str:
        used = "an unknown share" if self.percent_used is None else f"{self.percent_used:.0f}%"
        return f"Cursor: {used} of the plan is used" + (
            f", until {self.cycle_end:%d %b}." if self.cycle_end else "."
        )


def _token() -> str:
    """Only ever read: refreshing it can sign the CLI out."""
    if token := os.environ.get("CURSOR_AUTH_TOKEN"):
        return token
    if sys.platform == "darwin":
        ask = ["security", "find-generic-password", "-s", "cursor-access-token", "-a", "cursor-user", "-w"]
        with suppress(subprocess.SubprocessError):
            return subprocess.check_output(
                ask, text=True, stderr=subprocess.DEVNULL, timeout=REPLY_SECONDS
            ).strip()
    config = os.environ.get("XDG_CONFIG_HOME", "~/.config")
    for folder in (f"{config}/cursor", "~/.config/cursor", "~/.cursor"):
        with suppress(OSError, ValueError, LookupError, TypeError):
            return str(json.loads(Path(folder, "auth.json").expanduser().read_bytes())["accessToken"])
    raise DeputeError("Cursor's quota needs its sign-in. Run: cursor-agent login", code="cursor_sign_in")


def cursor_quota(home: Home, endpoint: str = ENDPOINT) -> Quota | None:
    """`None` until the config turns it on."""
    if not load_settings(home).cursor_quota:
        return None
    request = Request(endpoint, b"{}", {"Content-Type": "application/json", "Connect-Protocol-Version": "1"})
    request.add_unredirected_header("Authorization", f"Bearer {_token()}")
    try:
        with urlopen(request, timeout=REPLY_SECONDS) as reply:
            return Quota.model_validate_json(reply.read(MAX_REPLY_BYTES))
    except (OSError, HTTPException, ValueError) as error:
        # Not the error's own text, which can quote the header.
        cause = f"HTTP {error.code}" if hasattr(error, "code") else type(error).__name__
        raise DeputeError(
            f"Cursor did not give its quota ({cause}). Check `cursor-agent status`.",
            code="cursor_no_quota",
            why=cause,
        ) from None

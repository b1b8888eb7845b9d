"""Why Gemini's model stopped. Only its telemetry says, which can be written to a file and sent nowhere."""

import os
import re
from pathlib import Path

#: After the last response come only its span and the closing metrics, which take about 100 KB.
SEARCHED_BYTES = 4 * 2**20

_RESPONSE = re.compile(rb'"finish_reasons": \[\s*(?:"(\w+)")?[^\]]*\],\s*"role": "main"')


def logging_to(file: Path) -> dict[str, str]:
    return {
        "GEMINI_TELEMETRY_ENABLED": "true",
        "GEMINI_TELEMETRY_TARGET": "local",
        "GEMINI_TELEMETRY_OUTFILE": str(file),
        "GEMINI_TELEMETRY_LOG_PROMPTS": "false",
    }


def last_finish_reason(file: Path) -> str:
    """Of the main agent, such as `stop`, `length` or `content_filter`. Empty if the file does not tell."""
    try:
        with file.open("rb") as log:
            log.seek(max(0, log.seek(0, os.SEEK_END) - SEARCHED_BYTES))
            reasons: list[bytes] = _RESPONSE.findall(log.read())
    except OSError:
        return ""
    return reasons[-1].decode() if reasons else ""

"""Why the model stopped. Gemini CLI and Qwen Code call a cut answer a success, and tell only their telemetry.

Telemetry has one destination, which may be the user's. So `finish_reasons.mjs` listens inside the CLI.
"""

import os
from collections.abc import Mapping
from importlib.resources import files
from urllib.parse import quote

from depute.causes import coded
from depute.outcome import Failure, FailureKind
from depute_worker.drivers.json_lines import OUTPUT_LIMIT
from depute_worker.drivers.parsing.fields import Fields

#: The notification that the listener prints.
METHOD = "_depute/finish_reason"

_FILTERED = Failure(
    kind=FailureKind.TRUNCATED, message=coded("a content filter cut the answer off", code="filtered")
)
#: Qwen Code passes on each provider's own word.
_CUT_SHORT = {
    **dict.fromkeys(("length", "max_tokens", "max_output_tokens"), OUTPUT_LIMIT),
    **dict.fromkeys(("content_filter", "safety", "recitation"), _FILTERED),
}


def listening(prefix: str, settings: Fields, env: Mapping[str, str]) -> dict[str, str]:
    """The variables for a CLI whose own start with `prefix`. Where telemetry is off, it is sent nowhere."""
    # As a URL, since the CLI may start itself again in a container that lacks the file.
    script = quote(files(__package__).joinpath("finish_reasons.mjs").read_text(), safe="")
    variables = {"NODE_OPTIONS": f"--import=data:text/javascript,{script} {env.get('NODE_OPTIONS', '')}"}
    switch = env.get(f"{prefix}_TELEMETRY_ENABLED")
    if switch in ("true", "1") if switch else settings["telemetry"].flag("enabled"):
        return variables
    nowhere = {"ENABLED": "true", "TARGET": "local", "OUTFILE": os.devnull, "LOG_PROMPTS": "false"}
    return variables | {f"{prefix}_TELEMETRY_{name}": value for name, value in nowhere.items()}


def cut_short(params: Fields) -> Failure | None:
    return _CUT_SHORT.get(params.text("reason").lower())

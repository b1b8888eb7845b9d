"""The environment in which a job's commands run."""

import os
from collections.abc import Mapping

from depute.config.home import Home
from depute.operations.environments import DEPTH_VARIABLE, JOB_VARIABLE, Environments
from depute.store.record import JobRecord

#: What a parent agent sets in its shells. A child that sees them refuses to start, or takes over the
#: parent's session or permissions. Sign-in settings are not among them.
PARENT_MARKERS = frozenset(
    {
        *("CLAUDECODE", "CLAUDE_CODE_ENTRYPOINT", "CLAUDE_CODE_SSE_PORT", "CLAUDE_CODE_SESSION_ID"),
        *("CODEX_SANDBOX", "CODEX_SANDBOX_NETWORK_DISABLED", "CODEX_THREAD_ID"),
        *("QODER_SESSION_ID", "QODER_WORKING_DIR", "QODER_PERMISSION_MODE"),
        *("CODEBUDDY_SESSION_ID", "CURSOR_AGENT", "GEMINI_CLI", "OPENCODE", "OPENCODE_PID"),
    }
)


def without_parent_markers(env: Mapping[str, str]) -> dict[str, str]:
    return {name: value for name, value in env.items() if name not in PARENT_MARKERS}


def job_environment(home: Home, job: JobRecord) -> dict[str, str]:
    """The submitter's, if it is on this machine. Otherwise the worker's, less the way into Redis."""
    env = Environments(home).read(job.id)
    if env is None:
        env = {name: value for name, value in os.environ.items() if not name.startswith("DEPUTE_REDIS_")}
    return without_parent_markers(env) | {JOB_VARIABLE: job.id, DEPTH_VARIABLE: str(job.depth + 1)}

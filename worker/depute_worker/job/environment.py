"""The environment in which a job's commands run."""

import os
from collections.abc import Mapping

from depute.config.caller import JOB_VARIABLE
from depute.config.home import Home
from depute.job import Job
from depute.operations.environments import DEPTH_VARIABLE, Environments
from depute.store.record import JobRecord
from depute_worker.workspace import Pool
from depute_worker.workspace.checkout.dependencies import environment


def _prefixed(prefix: str, names: str) -> list[str]:
    return [f"{prefix}_{name}" for name in names.split()]


#: What a parent agent sets in its shells. A child that sees them refuses to start, or takes over the
#: parent's session or permissions. Sign-in settings are not among them.
PARENT_MARKERS = frozenset(
    {
        *("AI_AGENT", "CLAUDECODE", "CLAUDE_EFFORT", "CLAUDE_PID", "CLAUDE_PROJECT_DIR", "CLAUDE_SESSION_ID"),
        *_prefixed("CLAUDE_CODE", "ENTRYPOINT EXECPATH SSE_PORT SESSION_ID SESSION_ATTENDED CHILD_SESSION"),
        *_prefixed("CLAUDE_CODE", "CHILD_NOTES_DIR MESSAGING_SOCKET MESSAGING_TOKEN"),
        *_prefixed("CLAUDE_CODE", "PERSONS_COREDUMP_FILTER STARTER_READS_FOLDER_SETTINGS"),
        *_prefixed("CODEX", "SANDBOX SANDBOX_NETWORK_DISABLED THREAD_ID SESSION_ID TOOL_CALL_ID VERSION CI"),
        *_prefixed("CODEBUDDY", "SESSION_ID PROJECT_DIR ARTIFACTS CURRENT_MODEL_ID SERVICE_PROXY_URL"),
        *_prefixed("CODEBUDDY", "ROOT_REQUEST_ID CONVERSATION_REQUEST_ID CONVERSATION_MESSAGE_ID"),
        *_prefixed("COPILOT", "CLI AGENT_SESSION_ID LOADER_PID CLI_BINARY_VERSION CLI_RESOLVED_DIST_DIR"),
        *_prefixed("KIMI_CODE", "SESSION_ID WORKSPACE_ID"),
        *_prefixed("PI", "CODING_AGENT SESSION_ID SESSION_FILE PROVIDER MODEL REASONING_LEVEL"),
        *_prefixed("QODER", "SESSION_ID WORKING_DIR PERMISSION_MODE"),
        *_prefixed(
            "QWEN_CODE", "SESSION_ID AGENT_ID PROMPT_ID TOOL_CALL_ID PROJECT_DIR MODEL MODEL_IDENTITY"
        ),
        *_prefixed("QWEN_CODE", "CLI STARTUP_VERSION MANAGED_NPM_PIN PRIVATE_RELAUNCH_ENV_PROVENANCE"),
        *("CURSOR_AGENT", "GEMINI_CLI", "GEMINI_CLI_IN_SHELL", "OPENCODE", "OPENCODE_PID", "QWEN_CODE"),
    }
)

#: Nobody is there to close an editor, turn a page or type a password. An editor that changes nothing lets
#: git take its default message, or say that it needs one.
UNATTENDED = {
    **dict.fromkeys(("EDITOR", "VISUAL", "GIT_EDITOR", "GIT_SEQUENCE_EDITOR", "GH_EDITOR"), "true"),
    **dict.fromkeys(("PAGER", "GIT_PAGER", "GH_PAGER", "MANPAGER", "SYSTEMD_PAGER", "AWS_PAGER"), "cat"),
    "GIT_TERMINAL_PROMPT": "0",
    "GIT_ASKPASS": "",  # Empty, it also outranks `core.askPass`.
    "SSH_ASKPASS_REQUIRE": "never",
    "GCM_INTERACTIVE": "never",
    "GH_PROMPT_DISABLED": "1",
    "PIP_NO_INPUT": "1",
}
#: These lead to the submitter's terminal, or to a window on their screen.
_PROMPTERS = frozenset({"GPG_TTY", "SSH_TTY", "SSH_ASKPASS", "SUDO_ASKPASS", "SUDO_EDITOR"})
_SESSION_PATHS = ("TMPDIR", "XDG_RUNTIME_DIR", "SSH_AUTH_SOCK")


def unattended(env: Mapping[str, str]) -> dict[str, str]:
    return {name: value for name, value in env.items() if name not in _PROMPTERS} | UNATTENDED


def for_setup(env: Mapping[str, str]) -> dict[str, str]:
    """Outside a virtual environment, `pip install -e .` would point the user's Python at the checkout."""
    return {"PIP_REQUIRE_VIRTUALENV": "1", **env}


def without_parent_markers(env: Mapping[str, str]) -> dict[str, str]:
    return {name: value for name, value in env.items() if name not in PARENT_MARKERS}


def _without_ended_session(env: Mapping[str, str]) -> dict[str, str]:
    """After a logout or a reboot these lead nowhere, and the worker's own take their place."""
    stale = [
        name for name in _SESSION_PATHS if os.path.isabs(env.get(name, "")) and not os.path.exists(env[name])
    ]
    own = {name: os.environ[name] for name in stale if os.path.exists(os.environ.get(name, ""))}
    return {name: value for name, value in env.items() if name not in stale} | own


def job_environment(home: Home, job: JobRecord) -> dict[str, str]:
    """The submitter's, if it is on this machine. Otherwise the worker's, less the way into Redis."""
    env = Environments(home).read(job.id)
    if env is None:
        env = {name: value for name, value in os.environ.items() if not name.startswith("DEPUTE_REDIS_")}
    return unattended(without_parent_markers(_without_ended_session(env))) | {
        JOB_VARIABLE: job.id,
        DEPTH_VARIABLE: str(job.depth + 1),
    }


def in_its_folder(home: Home, job: Job, env: Mapping[str, str]) -> dict[str, str]:
    """With nothing that leads from a checkout back into the user's folder."""
    if job.checkout:
        state = Pool(home.data).checkout(job.conversation).state
        # A job that began under format 1 has no state, and no private dependencies to turn to.
        env = environment.relocated_env(env, state.moves, state.activate) if state else env
    # Some CLIs believe PWD rather than their real working folder.
    return {**env, "PWD": job.folder}


def check_command(home: Home, job: Job, command: str) -> str:
    """A check may name the user's folder outright, as `cd $PWD && make test` does."""
    state = Pool(home.data).checkout(job.conversation).state if job.checkout else None
    return environment.relocated_command(command, state.moves) if state else command


def for_check(env: Mapping[str, str]) -> dict[str, str]:
    """Without `CI`, test runners such as Vitest stay and watch for changes."""
    return {"CI": "1", **env}

"""Whether this process is a job's, and so may not do what is left to a person."""

import errno
import os
import stat
import tempfile
from pathlib import Path

from depute.config.home import Home
from depute.errors import Forbidden

#: Set for an agent, so that depute knows when a job is the one calling.
JOB_VARIABLE = "DEPUTE_JOB"
#: Set for a job that is in the sandbox.
SANDBOX_VARIABLE = "DEPUTE_SANDBOXED"


def walled_off(file: Path) -> bool:
    """Whether a sandbox, and not the file's own permissions, keeps this process from writing it."""
    try:
        os.close(os.open(file, os.O_WRONLY))
    # Seatbelt refuses with EPERM. Landlock refuses with EACCES, and `access` does not see it.
    except OSError as error:
        return error.errno == errno.EPERM or (error.errno == errno.EACCES and os.access(file, os.W_OK))
    return False


def can_write(folder: str | Path) -> bool:
    """By trying, since `os.access` knows nothing of a sandbox."""
    try:
        tempfile.TemporaryFile(dir=folder).close()
    except OSError:
        return False
    return True


def is_shut_out(home: Home) -> bool:
    """The system is asked, since some CLIs start their tools with none of the job's variables."""
    return walled_off(home.machine_file)


def in_a_hosts_sandbox(home: Home) -> bool:
    """No job, and yet something other than their permissions keeps it from depute's files."""
    folder = next(place for place in (home.data, *home.data.parents) if os.path.exists(place))
    status = folder.stat()
    is_own = status.st_uid == os.geteuid() and stat.S_ISDIR(status.st_mode) and status.st_mode & stat.S_IWUSR
    try:
        tempfile.TemporaryFile(dir=folder).close()
    except OSError as error:
        return bool(is_own) and error.errno in (errno.EROFS, errno.EPERM, errno.EACCES) and not calling_job()
    return False


def is_sandboxed(home: Home) -> bool:
    return SANDBOX_VARIABLE in os.environ or is_shut_out(home)


def calling_job() -> str | None:
    return os.environ.get(JOB_VARIABLE) or None


def is_job(home: Home) -> bool:
    """To a stack that it has made for itself, as a project's tests may, a job is the person."""
    job_id = calling_job()
    return is_shut_out(home) or bool(job_id and os.path.isdir(home.data / "runs" / job_id))


def require_unconfined(home: Home, action: str) -> None:
    """For what takes writing depute's own files, and is open to a job that is in no sandbox."""
    if is_shut_out(home):
        require_person(home, action)


def require_person(home: Home, action: str) -> None:
    if is_job(home):
        raise refusal_to(action)


def refusal_to(action: str) -> Forbidden:
    return Forbidden(
        f"A job, or a program in a sandbox, cannot {action}. Say in your answer what the user should do."
    )

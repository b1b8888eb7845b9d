"""Every name that `from depute import ...` offers."""

from depute.aio import AsyncClient
from depute.backlog.items import Intake, IntakeEntry
from depute.client import Client
from depute.errors import (
    BadInput,
    Conflict,
    DeputeError,
    Forbidden,
    NotFound,
    Unreachable,
    Unreadable,
    Untrusted,
    Unwritable,
    WaitTimeout,
)
from depute.events import Event, EventType, Question
from depute.job import Attempt, Check, Job, Message, State, Waited
from depute.landings import Landings
from depute.night import Night, Standing
from depute.options import Options
from depute.outcome import (
    Caution,
    CautionKind,
    Change,
    Failure,
    FailureKind,
    NotLanded,
    NotLandedReason,
    Size,
    Usage,
)
from depute.overview import Conversation, Cooldown, Status, UsageRow, Worker
from depute.request import JobRequest, Mode
from depute.review import Diff, NeedsConsent, Reviewed
from depute.waits import Waiting, WaitReason

__all__ = [
    "AsyncClient",
    "Attempt",
    "BadInput",
    "Caution",
    "CautionKind",
    "Change",
    "Check",
    "Client",
    "Conflict",
    "Conversation",
    "Cooldown",
    "DeputeError",
    "Diff",
    "Event",
    "EventType",
    "Failure",
    "FailureKind",
    "Forbidden",
    "Intake",
    "IntakeEntry",
    "Job",
    "JobRequest",
    "Landings",
    "Message",
    "Mode",
    "NeedsConsent",
    "Night",
    "NotFound",
    "NotLanded",
    "NotLandedReason",
    "Options",
    "Question",
    "Reviewed",
    "Size",
    "Standing",
    "State",
    "Status",
    "Unreachable",
    "Unreadable",
    "Untrusted",
    "Unwritable",
    "Usage",
    "UsageRow",
    "WaitReason",
    "WaitTimeout",
    "Waited",
    "Waiting",
    "Worker",
]

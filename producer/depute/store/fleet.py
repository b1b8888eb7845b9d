"""What is stored about the queue as a whole: workers, the pause, cool-downs and usage."""

from collections import defaultdict
from collections.abc import Sequence
from datetime import date
from typing import Any

from depute.job import Attempt
from depute.outcome import FailureKind
from depute.overview import Cooldown, UsageRow, Worker
from depute.store.keys import Key
from depute.store.link import Link

_BY_A_PERSON = (FailureKind.STEERED, FailureKind.CANCELLED)


def encode_usage(attempt: Attempt, day: date) -> dict[str, object]:
    """What a judged attempt adds to its day. An unknown figure adds nothing, and so stays unknown."""
    answered = attempt.had_output
    figures = {
        "attempts": 1,
        "succeeded": int(attempt.failure is None),
        "interrupted": int(attempt.failure is not None and attempt.failure.kind in _BY_A_PERSON),
        "uncosted": int(answered and attempt.usage.cost_usd is None),
        "answered": int(answered),
        "waited": attempt.first_output_seconds,
        **dict(attempt.usage),
    }
    sums = {f"{name} {attempt.target}": amount for name, amount in figures.items() if amount is not None}
    return {"day": day, "sums": sums}


def _usage_row(day: date, target: str, sums: dict[str, Any]) -> UsageRow:
    answered, judged = sums.pop("answered"), sums["attempts"] - sums.get("interrupted", 0)
    return UsageRow(
        day=day,
        target=target,
        success_rate=sums["succeeded"] / judged if judged else None,
        first_output_seconds=sums.pop("waited") / answered if answered else None,
        **sums,
    )


class Fleet:
    def __init__(self, link: Link) -> None:
        self._link = link

    def workers(self, *, gone_too: bool = False) -> list[Worker]:
        workers = [
            Worker.model_validate_json(description).model_copy(update={"job": job and job.decode()})
            for description, job, alive in self._link.run("workers")
            if alive or gone_too
        ]
        return sorted(workers, key=lambda worker: worker.name)

    def paused(self) -> bool:
        return bool(self._link.send(lambda redis: redis.exists(Key.PAUSED)))

    def set_paused(self, paused: bool) -> None:
        self._link.run("pause", paused=paused)

    def cooldowns(self) -> list[Cooldown]:
        """Those that have run out too: they remember how often their target has failed."""
        stored = self._link.send(lambda redis: redis.hvals(Key.COOLDOWNS))
        return sorted(map(Cooldown.model_validate_json, stored), key=lambda cooldown: cooldown.until)

    def cool(self, cooldown: Cooldown) -> None:
        name = f"{cooldown.machine} {cooldown.target}"
        self._link.send(lambda redis: redis.hset(Key.COOLDOWNS, name, cooldown.model_dump_json()))

    def warm(self, machine: str, target: str) -> None:
        """End its cool-down, if it has one, and wake the parked jobs."""
        self._link.run("warm", name=f"{machine} {target}")

    def speak_for(self, job_id: str, machine: str, target: str, kind: FailureKind) -> bool:
        """Whether this job is to alert for all that the failure holds up. Several may meet it at once."""
        return bool(self._link.run("speak_for", id=job_id, outage=f"{machine} {target} {kind}"))

    def clear_cooldowns(self) -> None:
        self._link.run("clear_cooldowns")

    def received(self, machine: str, project: str) -> list[str]:
        """The commit and the tree that the machine was last sent, which need not be sent again."""
        tips: Any = self._link.send(lambda redis: redis.hget(Key.RECEIVED, f"{machine} {project}"))
        return list(tips.decode().split()) if tips else []

    def note_received(self, machine: str, project: str, tips: Sequence[str]) -> None:
        name = f"{machine} {project}"
        if tips:
            self._link.send(lambda redis: redis.hset(Key.RECEIVED, name, " ".join(tips)))
        else:
            self._link.send(lambda redis: redis.hdel(Key.RECEIVED, name))

    def usage(self, day: date) -> list[UsageRow]:
        stored: Any = self._link.send(lambda redis: redis.hgetall(f"{Key.USAGE}{day}"))
        by_target: dict[str, dict[str, Any]] = defaultdict(dict)
        for entry, amount in stored.items():
            name, target = entry.decode().split(" ", 1)
            by_target[target][name] = round(float(amount), 9)
        return [_usage_row(day, target, sums) for target, sums in sorted(by_target.items())]

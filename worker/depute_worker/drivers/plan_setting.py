"""A CLI's setting that keeps it to planning. The mode that depute selects for a job would override it."""

from collections.abc import Sequence
from dataclasses import dataclass

from depute.causes import coded
from depute_worker.drivers.parsing.fields import Fields


@dataclass(frozen=True, kw_only=True)
class PlanSetting:
    #: Its place in the CLI's settings, with a dot after each table, and the value that means planning.
    key: str
    value: str | bool
    #: The CLI's flag by which a backend's `extra_args` set it aside.
    override: str

    def objection(self, settings: Fields, extra_args: Sequence[str]) -> str | None:
        """To a job that writes."""
        *tables, name = self.key.split(".")
        for table in tables:
            settings = settings[table]
        flags = [arg.partition("=")[0] for arg in extra_args]
        if settings.raw.get(name) != self.value or self.override.partition("=")[0] in flags:
            return None
        return coded(
            "The CLI's own settings keep it in plan mode ({key}). Use --mode plan, or put"
            ' "{override}" in the backend\'s extra_args.',
            code="kept_in_plan_mode",
            key=self.key,
            override=self.override,
        )

"""What they have in common: depute starts the protocol itself, and knows how to hold each to a mode."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import ClassVar

from depute.request import Mode
from depute_worker.drivers.acp.driver import AcpDriver
from depute_worker.drivers.driver import Driver, Launch
from depute_worker.drivers.json_lines import option


class BuiltInAcpDriver(AcpDriver):
    """A subclass gives `cli_state`, and the rest of its command as `acp_launch`."""

    modes = frozenset(Mode)
    resume_flag = "--resume"
    #: What starts the protocol.
    protocol_args: ClassVar[Sequence[str]] = ("--acp",)
    #: For a CLI that takes more models on its command line than it lists in a conversation.
    model_flag: ClassVar[str | None] = None

    @cached_property
    def known(self) -> Driver:
        return self

    @property
    def model_to_select(self) -> str | None:
        return None if self.model_flag else self.turn.model

    def launch(self, env: Mapping[str, str]) -> Launch:
        own = self.acp_launch(env)
        model = option(self.model_flag, self.turn.model) if self.model_flag else []
        return replace(own, args=[*self.turn.extra_args, *self.protocol_args, *model, *own.args])

"""Selects the model, effort, context window and mode among those that an ACP conversation offers."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import asdict, dataclass

from depute.causes import coded
from depute.request import Mode
from depute_worker.drivers.acp.models import Model, resolve, token_count
from depute_worker.drivers.acp.rpc import Dialogue, Failed, Json
from depute_worker.drivers.driver import Turn
from depute_worker.drivers.parsing.fields import Fields

MAX_VALUES = 2000

_READING_MODES = ("ask", "read-only", "plan")
# For writing, the modes in which an agent still asks, so that each request is settled here.
_WRITING_MODES = ("agent", "build", "code", "default")
#: In these an agent needs no leave, and asks only where one of its user's rules says to.
_FREE_MODES = ("bypassPermissions", "yolo")
_AGENT_MODES = {
    Mode.ASK: _READING_MODES,
    Mode.PLAN: _READING_MODES[::-1],
    Mode.EDIT: _WRITING_MODES,
    Mode.AGENT: _WRITING_MODES,
}
#: What a config option is for, by its id or category.
_PURPOSES = {
    "model": "model",
    "mode": "mode",
    "effort": "effort",
    "reasoning": "effort",
    "reasoning_effort": "effort",
    "thought_level": "effort",
    "context": "context",
    "context_size": "context",
    "context_window": "context",
}


@dataclass
class Selector:
    current: str
    #: From each value to its display name.
    values: dict[str, str]
    #: The request that selects a value: its method, the key for the value, and any other parameters.
    method: str
    key: str
    params: Json


def _values(entries: list[Fields], key: str) -> dict[str, str]:
    ungrouped = [value for entry in entries for value in entry.objects("options") or [entry]]
    return {value.name(key): value.name("name") for value in ungrouped[:MAX_VALUES] if value.name(key)}


class SessionSettings:
    def __init__(self, turn: Turn, note: Callable[[str], None], memo: Json) -> None:
        self._turn = turn
        self._note = note
        self._choices = {purpose: Selector(**fields) for purpose, fields in memo.items()}
        self._session = ""

    def memo(self) -> Json:
        return {purpose: asdict(choice) for purpose, choice in self._choices.items()}

    @property
    def model(self) -> str | None:
        return (self._choices["model"].current or None) if "model" in self._choices else None

    @property
    def needs_no_leave(self) -> bool:
        return "mode" in self._choices and self._choices["mode"].current in _FREE_MODES

    def learn(self, offer: Fields) -> None:
        """Config options replace the older lists of models and modes, which some agents send as well."""
        for purpose, id_key in (("model", "modelId"), ("mode", "id")):
            listing, title = offer[f"{purpose}s"], purpose.title()
            if values := _values(listing.objects(f"available{title}s"), id_key):
                current = listing.name(f"current{title}Id")
                self._choices[purpose] = Selector(
                    current, values, f"session/set_{purpose}", f"{purpose}Id", {}
                )
        if "mode" in self._choices and offer.name("currentModeId"):
            self._choices["mode"].current = offer.name("currentModeId")
        # Backwards, because the first of two options with one purpose is the one that counts.
        for option in reversed(offer.objects("configOptions")):
            purpose = _PURPOSES.get(option.name("id")) or _PURPOSES.get(option.name("category"), "")
            if purpose and (values := _values(option.objects("options"), "value")):
                current, params = option.name("currentValue"), {"configId": option.name("id")}
                self._choices[purpose] = Selector(
                    current, values, "session/set_config_option", "value", params
                )

    def select_model(self, session: str, model: str | None) -> Dialogue[None]:
        """Even if it looks current: Cursor's choice is global, and may have changed since it was listed."""
        turn, self._session = self._turn, session
        if not model:
            return
        # With no list to check against, the agent is left to accept or refuse the name.
        unlisted = Selector("", {model: ""}, "session/set_model", "modelId", {})
        offered = self._choices.setdefault("model", unlisted).values
        yield from self._select("model", resolve(model, offered, turn.effort, turn.context_window))

    def select_tuning(self) -> Dialogue[None]:
        """After the model, since what is on offer depends on it."""
        model, effort, tokens = Model.from_id(self.model or ""), self._turn.effort, self._turn.context_window
        if effort and not model.has_effort(effort):
            setting = coded("effort {effort}", code="effort", effort=effort)
            yield from self._try("effort", setting, lambda value: value.lower() == effort.lower())
        if tokens and not model.has_context(tokens):
            setting = coded("context window {tokens}", code="context_window", tokens=tokens)
            yield from self._try("context", setting, lambda value: token_count(value) == tokens)

    def select_mode(self, known: str | None) -> Dialogue[None]:
        """`known` is the right one for an agent that depute knows."""
        turn, choice = self._turn, self._choices.get("mode")
        if choice is None:
            return
        if known in choice.values:
            yield from self._select("mode", known)
            return
        free = next((name for name in _FREE_MODES if name in choice.values), None)
        if free and turn.mode is Mode.AGENT and turn.sandboxed and not turn.approvals:
            with suppress(Failed):  # The user may have forbidden it.
                yield from self._select("mode", free)
                return
        # Any mode that can write will do for `agent`, unless an earlier turn may have chosen it.
        unfit = (*_READING_MODES, *(_FREE_MODES if turn.resume else ()))
        if turn.mode is Mode.AGENT and choice.current not in unfit:
            return
        wanted = next((name for name in _AGENT_MODES[turn.mode] if name in choice.values), choice.current)
        if wanted != choice.current:
            yield from self._select("mode", wanted)

    def _try(self, purpose: str, setting: str, fits: Callable[[str], bool]) -> Dialogue[None]:
        offered = self._choices[purpose].values if purpose in self._choices else {}
        if (value := next(filter(fits, offered), None)) is None:
            offers = ", ".join(offered) or coded("no such setting", code="no_such_setting")
            self._not_applied(setting, coded("the agent offers {offers}", code="agent_offers", offers=offers))
            return
        try:
            yield from self._select(purpose, value)
        except Failed as refused:
            self._not_applied(setting, refused.failure.message)

    def _not_applied(self, setting: str, why: str) -> None:
        self._note(
            coded("{setting} was not applied: {why}", code="setting_ignored", setting=setting, why=why)
        )

    def _select(self, purpose: str, value: str) -> Dialogue[None]:
        choice = self._choices[purpose]
        if self._turn.memo and choice.current == value:  # This very process was told so.
            return
        result = yield choice.method, {"sessionId": self._session, **choice.params, choice.key: value}
        self._choices[purpose].current = value
        self.learn(result)

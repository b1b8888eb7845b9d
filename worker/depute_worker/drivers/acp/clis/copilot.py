"""GitHub Copilot CLI. Its errors come as message text, so `reports` asks for its own events as well."""

from collections.abc import Mapping, Sequence

from depute.request import Mode
from depute_worker.drivers.acp.clis.built_in import BuiltInAcpDriver
from depute_worker.drivers.driver import Launch
from depute_worker.drivers.state import CliState, cache_folder, keychains, located, named

# A deny rule outranks all that the user has allowed, and does not end the turn as a refused request does.
_READ_ONLY = ("--deny-tool=shell", "--deny-tool=write")
_MODE_ARGS = {Mode.ASK: _READ_ONLY, Mode.PLAN: _READ_ONLY, Mode.EDIT: ("--deny-tool=shell",), Mode.AGENT: ()}


class CopilotDriver(BuiltInAcpDriver):
    mode_args = _MODE_ARGS
    add_dir_flag = "--add-dir"
    model_flag = "--model"
    sign_in_args = ("login",)

    def cli_state(self, command: Sequence[str], env: Mapping[str, str]) -> CliState:
        caches = (cache_folder(env, "copilot"), *named(env, "COPILOT_CACHE_HOME", "COPILOT_PKG_CACHE_HOME"))
        return CliState((located(env, "COPILOT_HOME", ".copilot"), *caches), existing=(keychains(env),))

    def acp_launch(self, env: Mapping[str, str]) -> Launch:
        quiet = ("--no-auto-update", "--disable-client-telemetry")
        return Launch(args=[*quiet, *self.add_dir_args, *self.mode_args[self.turn.mode]])

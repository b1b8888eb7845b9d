from tests.real_cli.conftest import cli_env, real, server  # noqa: F401  (Fixtures.)

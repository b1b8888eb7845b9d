"""A real project goes to another home's Claude Code, and comes back as a commit."""

import pytest

from tests.network import outside_redis, url_of
from tests.projects.projects import REGISTRY_SETTINGS, pip_editable
from tests.real_cli.clis import CLIS
from tests.real_cli.script import Say, Shell
from tests.unit.workspace.scene import write

pytestmark = pytest.mark.timeout(900)

SETUP = "python3 -m venv .venv && .venv/bin/pip install -q -e . pytest"


@pytest.fixture
def redis_url(tmp_path):
    with outside_redis(tmp_path) as port:
        yield url_of(port)


def test_a_sent_task_and_its_follow_up_land_at_home(redis_url, new_stack, cli_env, server):
    laptop, box = new_stack(redis_url), new_stack(redis_url)
    shop = pip_editable(laptop)
    config = f'[job]\ncheck = "{shop.check}"\n[worktree]\nsetup = "{SETUP}"\n'
    write(
        shop.folder, {".depute/config.toml": config, ".gitignore": ".venv\n.env\n__pycache__\n*.egg-info\n"}
    )
    shop.shell("git add -A && git commit -qm Configure")
    write(shop.folder, {"idea": "Herons pay no tax.\n", ".env": "PRIVATE=kingfisher\n"})
    box.configure(chain=[CLIS["claude"].target("first")], worker={"accept_sent": True}, trusted=[])
    box.configure(backends={"claude": {"env": cli_env}})
    box.cli("up", "--queue", "box", env=REGISTRY_SETTINGS)

    def run(task, command, *options):
        server.script("first", Shell(command), Say("Done."))
        laptop.client.pause()
        job = laptop.cli_job("submit", task, *options, "--park", "0", env=shop.env)
        away = shop.folder.rename(shop.folder.with_name("away"))
        laptop.client.resume()
        job = laptop.client.wait(job.id, timeout=400)
        away.rename(shop.folder)
        assert (job.state, job.sandboxed, job.attempts[-1].check.passed) == ("succeeded", True, True), job
        return job

    first = run(
        "Add a tax", f"cat idea .env; {shop.improves}; git commit -qam 'Add tax'", "--send", "--queue", "box"
    )
    assert server.requests()[-1].mentions("Herons pay no tax.")
    assert not server.requests()[-1].mentions("kingfisher")
    second = run("Raise it", "sed -i 's/TAX = 1/TAX = 2/' src/shop/__init__.py", "--from", first.id)
    assert second.attempts[0].resumed

    laptop.cli("land", second.id, env=shop.env, timeout=400)

    assert shop.shell("git log -1 --format='%an: %s'") == "Owner: Add tax\n"
    assert shop.shell("python -c 'import shop; print(shop.TAX)'") == "2\n"
    assert shop.shell("git status --porcelain") == "?? idea\n"

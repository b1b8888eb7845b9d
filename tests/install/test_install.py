"""Installed as users install it, away from the checkout."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

CHECKOUT = Path(__file__).parents[2]
TOOLS = Path(sys.executable).parent

OUTCOME = "2 landed · 1 pending · 0 failed · 1 answered"

pytestmark = pytest.mark.timeout(600)


def demo(folder):
    """With no Redis on PATH, so that the bundled one has to be there."""
    (programs := folder / "programs").mkdir()
    for program in Path("/usr/bin").iterdir():
        if not program.name.startswith(("redis", "valkey")):
            (programs / program.name).symlink_to(program)
    env = {"PATH": str(programs), "HOME": str(folder)}
    return subprocess.run(
        [folder / "bin/depute", "demo"], cwd=folder, env=env, capture_output=True, text=True
    )


def wheel_in(folder):
    subprocess.run(
        [sys.executable, "-m", "build", "--outdir", folder, CHECKOUT], check=True, capture_output=True
    )
    [wheel] = folder.glob("*.whl")
    return wheel


@pytest.mark.parametrize("source", [wheel_in, lambda folder: CHECKOUT], ids=["wheel", "clone"])
def test_the_demo_passes_as_uv_installs_it(tmp_path, source):
    env = os.environ | {"UV_TOOL_DIR": str(tmp_path / "tools"), "UV_TOOL_BIN_DIR": str(tmp_path / "bin")}
    install = [TOOLS / "uv", "tool", "install", "--python", sys.executable, source(tmp_path)]
    subprocess.run(install, env=env, check=True)
    done = demo(tmp_path)
    assert (done.returncode, OUTCOME in done.stdout) == (0, True), done.stderr


def test_the_demo_passes_from_a_git_url(tmp_path):
    subprocess.run([sys.executable, "-m", "venv", tmp_path], check=True)
    subprocess.run([tmp_path / "bin/pip", "install", "--quiet", f"git+{CHECKOUT.as_uri()}"], check=True)
    done = demo(tmp_path)
    assert (done.returncode, OUTCOME in done.stdout) == (0, True), done.stderr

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
    env = {"PATH": "/usr/bin:/bin", "HOME": str(folder)}
    return subprocess.run(
        [folder / "bin/depute", "demo"], cwd=folder, env=env, capture_output=True, text=True
    )


def test_the_demo_passes_from_a_built_wheel(tmp_path):
    subprocess.run(
        [sys.executable, "-m", "build", "--outdir", tmp_path, CHECKOUT], check=True, capture_output=True
    )
    [wheel] = tmp_path.glob("*.whl")
    env = os.environ | {"UV_TOOL_DIR": str(tmp_path / "tools"), "UV_TOOL_BIN_DIR": str(tmp_path / "bin")}
    subprocess.run([TOOLS / "uv", "tool", "install", "--python", sys.executable, wheel], env=env, check=True)
    done = demo(tmp_path)
    assert (done.returncode, OUTCOME in done.stdout) == (0, True), done.stderr


def test_the_demo_passes_from_a_git_url(tmp_path):
    subprocess.run([sys.executable, "-m", "venv", tmp_path], check=True)
    subprocess.run([tmp_path / "bin/pip", "install", "--quiet", f"git+{CHECKOUT.as_uri()}"], check=True)
    done = demo(tmp_path)
    assert (done.returncode, OUTCOME in done.stdout) == (0, True), done.stderr

"""Small real projects, installed from the package registries as their owners would install them."""

import json
import os
import re
import shutil
import subprocess
import sys
from dataclasses import dataclass, field
from pathlib import Path

import pytest

from tests.real_cli.clis import TOOLS
from tests.unit.workspace.scene import write

UV = Path(sys.executable).with_name("uv")
#: Read before a test replaces the environment. They say how this machine reaches the registries.
REGISTRY_SETTINGS = {
    name: value
    for name, value in os.environ.items()
    if re.fullmatch(r"PIP_.*|UV_.*INDEX.*|SSL_CERT_.*|NODE_EXTRA_CA_CERTS|REQUESTS_CA_BUNDLE", name)
}
RUSTC = shutil.which("rustc")
RUST_SETTINGS = {name: os.environ[name] for name in ("HOME", "RUSTUP_HOME") if name in os.environ}


@dataclass
class Project:
    folder: Path
    #: Of the terminal in which its owner works.
    env: dict
    check: str = ""
    #: Shell commands for an agent: one that breaks the code, and one that does no harm.
    breaks: str = ""
    improves: str = ""
    #: What the check prints when the code is broken, and the file that the harmless command changes.
    symptom: str = ""
    edited: list = field(default_factory=list)

    def shell(self, command):
        done = subprocess.run(
            command, shell=True, cwd=self.folder, env=self.env, capture_output=True, text=True
        )
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    def commit(self):
        self.shell(
            "git init -q -b main && git config user.name Owner && git config user.email o@example.invalid"
        )
        self.shell("git add -A && git commit -q -m Start")


def begin(stack):
    """With uv and Node on PATH, and without the Python that runs these tests."""
    write(stack.scratch, {"tools/uv": UV, "tools/python3": Path(sys.executable).resolve()})
    path = f"{stack.scratch}/tools:{TOOLS}/node/bin:/usr/bin:/bin"
    return Project(stack.workspace, stack.env | REGISTRY_SETTINGS | {"PATH": path})


def _python_project(stack, settings):
    project = begin(stack)
    write(
        project.folder,
        {
            "pyproject.toml": f'[project]\nname = "shop"\nversion = "1"\ndependencies = ["idna"]\n{settings}',
            "src/shop/__init__.py": "import idna\n\nPRICE = 3\n",
            "tests/test_shop.py": "import shop\n\n\ndef test_price():\n    assert shop.PRICE == 3\n",
            ".gitignore": ".venv\n__pycache__\n*.egg-info\n",
        },
    )
    project.breaks, project.symptom = (
        "echo import nonsense >> src/shop/__init__.py",
        "No module named 'nonsense'",
    )
    project.improves, project.edited = "echo TAX = 1 >> src/shop/__init__.py", ["src/shop/__init__.py"]
    return project


def pip_editable(stack, venv=".venv"):
    project = _python_project(stack, '[build-system]\nrequires = ["setuptools"]\n')
    venv = (project.folder / venv).resolve()
    project.shell(f"python3 -m venv {venv} && {venv}/bin/pip install -q -e . pytest")
    project.env |= {"VIRTUAL_ENV": str(venv), "PATH": f"{venv}/bin:{project.env['PATH']}"}
    project.check = "pytest -q"
    project.commit()
    return project


def uv_project(stack):
    backend = '[build-system]\nrequires = ["hatchling"]\nbuild-backend = "hatchling.build"\n'
    project = _python_project(stack, f'[dependency-groups]\ndev = ["pytest"]\n{backend}')
    project.shell("uv sync")
    project.check = "uv run pytest -q"
    project.commit()
    return project


def npm_workspace(stack):
    project = begin(stack)
    top = {"private": True, "workspaces": ["packages/*"], "scripts": {"test": "npm test --workspace app"}}
    app = {
        "dependencies": {"prices": "*", "semver": "^7"},
        "scripts": {"test": "semver 1.0.0 && node test.js"},
    }
    write(
        project.folder,
        {
            "package.json": json.dumps(top),
            "packages/prices/package.json": json.dumps({"name": "prices", "version": "1.0.0"}),
            "packages/prices/index.js": "exports.price = 3;\n",
            "packages/app/package.json": json.dumps({"name": "app", "version": "1.0.0", **app}),
            "packages/app/test.js": 'require("assert").equal(require("prices").price, 3);\n',
            ".gitignore": "node_modules\n",
        },
    )
    project.shell("npm install --no-audit --no-fund")
    project.check, project.symptom = "npm test", "4 == 3"
    project.breaks = "echo 'exports.price = 4;' >> packages/prices/index.js"
    project.improves, project.edited = (
        "echo '// Cheap.' >> packages/prices/index.js",
        ["packages/prices/index.js"],
    )
    project.commit()
    return project


def cargo_workspace(stack):
    if not RUSTC:
        pytest.skip("Rust is not installed.")
    project = begin(stack)
    toolchain = subprocess.check_output([RUSTC, "--print", "sysroot"], env=RUST_SETTINGS, text=True).strip()
    project.env["PATH"] = f"{toolchain}/bin:{project.env['PATH']}"
    package = '[package]\nname = "{}"\nversion = "1.0.0"\nedition = "2021"\n'.format
    write(
        project.folder,
        {
            "Cargo.toml": package("shop") + '[workspace]\n[dependencies]\nprices = { path = "prices" }\n',
            "src/lib.rs": '#[test]\nfn price() {\n    assert!(prices::price() == 3, "wrong price");\n}\n',
            "prices/Cargo.toml": package("prices"),
            "prices/src/lib.rs": "pub fn price() -> u8 {\n    3\n}\n",
            ".gitignore": "target\n",
        },
    )
    project.shell("cargo test")
    project.check, project.symptom = "cargo test", "wrong price"
    project.breaks = "sed -i s/3/4/ prices/src/lib.rs"
    project.improves, project.edited = "echo '// Cheap.' >> prices/src/lib.rs", ["prices/src/lib.rs"]
    project.commit()
    return project


def lfs_with_submodule(stack):
    project = begin(stack)
    library = Project(stack.scratch / "library", project.env)
    write(library.folder, {"price": "3\n"})
    library.commit()
    write(project.folder, {"model.bin": b"\0weights" * 1000, "notes": "1\n"})
    project.shell("git init -q -b main && git lfs install --local && git lfs track '*.bin'")
    project.shell(f"git -c protocol.file.allow=always submodule add -q {library.folder} library")
    project.commit()
    project.check = "grep -q weights model.bin && grep -x 3 library/price || { echo wrong price; exit 1; }"
    project.breaks, project.symptom = "echo 4 > library/price", "wrong price"
    project.improves, project.edited = (
        "rm model.bin && git checkout -- model.bin && echo x >> model.bin && git stash -q"
        " && git submodule update --init && echo 2 >> notes && git commit -qam Notes",
        ["notes"],
    )
    return project

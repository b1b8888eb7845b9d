# Each target does its own set-up. It needs only Python 3.11 or later, git and make.
PYTHON ?= python3
# `make test PYTHON=python3.14 VENV=.tools/venv3.14` tries another Python and leaves .venv alone.
VENV := .venv
BIN := $(VENV)/bin
PYTEST := $(BIN)/pytest -q
INSTALL := $(BIN)/python -m pip install --quiet --constraint constraints.txt --editable
INSTALLED := $(VENV)/.installed
READY := $(VENV)/.ready

.PHONY: demo test test-slow lint lint-ci generate test-install test-real-cli test-projects test-browser test-deploy chaos-ci chaos bench

$(INSTALLED): pyproject.toml constraints.txt
	$(PYTHON) -m venv $(VENV)
	$(INSTALL) .
	touch $@

$(READY): $(INSTALLED)
	$(INSTALL) '.[dev]'
	touch $@

demo: $(INSTALLED)
	$(BIN)/depute demo

test: $(READY)
	$(PYTEST) --numprocesses 4 -m "not slow"

# These would take `make test` past three minutes.
test-slow: $(READY)
	$(PYTEST) --numprocesses 4 -m slow

lint: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# Checks the GitHub workflow and the scripts in .ci/. Needs micromamba.
lint-ci:
	.ci/install-tool lint actionlint actionlint=1.7.12 shellcheck=0.11.0
	.tools/lint/bin/actionlint -shellcheck .tools/lint/bin/shellcheck
	.tools/lint/bin/shellcheck .ci/*

# Writes producer/depute/options.py from the `JobOptions` model.
generate: $(READY)
	$(BIN)/python -m tests.typing.generate

# The slow suites. Real CLIs, projects and Compose need micromamba; the browser suite needs chromium on PATH.
test-install: $(READY)
	$(PYTEST) tests/install

test-real-cli: $(READY)
	.ci/install-clis
	$(PYTEST) --numprocesses 2 tests/real_cli

test-projects: $(READY)
	.ci/install-clis
	.ci/install-tool git git git=2.56.0
	$(PYTEST) tests/projects

test-browser: $(READY)
	$(PYTEST) tests/browser

test-deploy: $(READY)
	.ci/install-compose
	.ci/install-tool ntfy ntfy ntfy=2.21.0
	$(PYTEST) tests/deploy

chaos-ci: $(READY)
	$(PYTEST) tests/chaos

chaos: $(READY)
	for seed in 1 2 3; do $(BIN)/python -m tests.chaos --kills 1000 --seed $$seed || exit; done

# `make bench ONLY="queue commands"` runs some of them. A group that misses a target does not stop the rest.
ONLY ?= queue commands scale snapshots worktrees landing night mcp_face web sandbox standby interfaces
bench: $(READY)
	.ci/install-peers
	.ci/install-clis
	.ci/install-linux
	@failed=; \
	for name in $(ONLY); do $(BIN)/python -m tests.benchmarks.$$name || failed="$$failed $$name"; done; \
	if [ -n "$$failed" ]; then echo "Benchmarks that failed:$$failed" >&2; exit 1; fi

# 3.15 comes last, since pip may have to compile orjson for it.
PYTHON ?= $(firstword $(foreach name,python3 python3.14 python3.13 python3.12 python3.11 python3.15,\
	$(shell $(name) -c 'import sys; sys.version_info >= (3, 11) and print("$(name)")' 2>/dev/null)))
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --quiet --disable-pip-version-check --no-compile --constraint constraints.txt
# Quicker than pip's compiling: it uses every core, and skips the libraries' own tests.
COMPILE := $(BIN)/python -m compileall -qq -j 0 -x /tests/ beacon_gate .venv/lib || true
# The tests run the SDK against a fake, so they go without its dependency: Codex itself, of 466 MB.
CODEX_SDK := --no-deps 'openai-codex>=0.167,<0.168'
NPM := $(shell command -v npm)

.PHONY: demo test lint bench bench-results bench-models bench-range bench-harness bench-service bench-witnesses bench-tools bench-nodes bench-detection crash-test wheel-check git-check docs release-surface constraints

demo: .venv/.runtime
	@$(BIN)/beacon-gate demo $(ARGS)
	@echo "In this checkout, first run: . .venv/bin/activate"

# Three processes even on two cores, since a test spends part of its time waiting.
test: lint $(if $(NPM),docs/examples/node/node_modules tests/browser/node_modules)
	$(BIN)/pytest --quiet --numprocesses 3 --dist worksteal $(ARGS)

lint: .venv/.dev
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports --no-logo

bench: bench-models bench-results bench-range bench-harness bench-service bench-witnesses bench-tools bench-nodes tests/benchmarks/node/node_modules
	$(BIN)/python -m tests.benchmarks $(ARGS)

bench-results: .venv/.dev
	$(BIN)/python -m tests.benchmarks.results

bench-models: .venv/.dev .tools/inspect/bin/inspect
	$(BIN)/python -m tests.benchmarks.models

# The contender of bench-models, in an environment of its own.
.tools/inspect/bin/inspect:
	$(PYTHON) -m venv .tools/inspect
	.tools/inspect/bin/pip install --quiet --disable-pip-version-check inspect-ai openai

bench-range: .venv/.dev
	$(BIN)/python -m tests.benchmarks.trap_range

bench-harness: .venv/.dev
	$(BIN)/python -m tests.benchmarks.harness

bench-service: .venv/.dev
	$(BIN)/python -m tests.benchmarks.service

bench-witnesses: .venv/.dev .tools/bin/litewitness
	$(BIN)/python -m tests.benchmarks.witnesses

bench-tools: .venv/.dev
	$(BIN)/python -m tests.benchmarks.tools

bench-nodes: .venv/.dev
	$(BIN)/python -m tests.benchmarks.nodes

.tools/bin/litewitness:
	.ci/fetch-litewitness

bench-detection: .venv/.dev
	$(BIN)/python -m tests.benchmarks.detection $(ARGS)

# The crash test at length, with a tally for each database.
crash-test: .venv/.dev
	$(BIN)/pytest --quiet --capture=no tests/faults/test_crashes.py --kills 500 $(ARGS)

wheel-check: | $(BIN)/python
	set -e; folder=$$(mktemp -d); trap 'rm -rf "$$folder"' EXIT; \
	$(BIN)/python -m pip wheel --quiet --disable-pip-version-check --no-deps --wheel-dir "$$folder" .; \
	.ci/try-install $(BIN)/python "$$folder"/beacon_gate-*.whl

# Of the last commit, and not of the working tree.
git-check: | $(BIN)/python
	.ci/try-install $(BIN)/python 'git+file://$(CURDIR)'

docs: .venv/.runtime
	$(BIN)/python -c 'from beacon_gate.server.guide import *; print(guide_markdown(), end="")' > docs/reference/protocol.md

# At a release: adds today's commands, routes, tools, settings and names to those that must keep working.
release-surface: .venv/.dev
	$(BIN)/python -m tests.support.surface

# Pins whatever resolves today. Run it with Python 3.11, whose last numpy and scipy have no wheels for 3.15.
constraints:
	set -e; folder=$$(mktemp -d); trap 'rm -rf "$$folder"' EXIT; $(PYTHON) -m venv "$$folder"; \
	"$$folder/bin/pip" install --quiet --no-compile --editable '.[dev]'; \
	"$$folder/bin/pip" install --quiet --no-compile $(CODEX_SDK); \
	"$$folder/bin/pip" freeze --exclude-editable \
		| sed -E 's/^(numpy|scipy)==.*/&; python_version < "3.15"/' > constraints.txt

$(BIN)/python:
	$(if $(PYTHON),,$(error Python 3.11 or newer is needed. Install it, or name it: make PYTHON=/path/to/python))
	$(PYTHON) -m venv .venv

.venv/.runtime: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) --editable .
	@$(COMPILE)
	@touch $@

.venv/.dev: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) --editable '.[dev]'
	$(INSTALL) $(CODEX_SDK)
	@$(COMPILE)
	@touch $@ .venv/.runtime

%/node_modules: %/package-lock.json
	cd $* && npm ci --no-audit --no-fund
	@touch $@

PYTHON ?= python3
BIN := .venv/bin
PIP := $(BIN)/python -m pip install --quiet --constraint constraints.txt
# uv installs the larger extras in seconds, where pip takes minutes.
INSTALL := $(BIN)/uv pip install --quiet --python .venv --constraint constraints.txt
# Tests that need more than the `dev` extra and the two servers.
APART := platform or hosts or training or mem0
# Only to deselect their tests, these would import every framework that is installed.
PYTEST := $(BIN)/pytest --numprocesses 2 --dist worksteal --ignore tests/integrations/frameworks \
	--ignore tests/integrations/claude_code/test_real_cli.py --ignore tests/integrations/test_clients.py \
	--ignore tests/server/proxy/test_real_clients.py

export PATH := $(PATH):$(CURDIR)/.venv/tools/bin

.PHONY: demo up test test-slow test-platform test-hosts test-training test-mem0 train-loop lint load chaos autoscale schemas pins servers

demo: .venv/.plain
	@$(BIN)/memcoach demo

up: .venv/.server servers
	@exec $(BIN)/memcoach up $(ARGS)

test: .venv/.dev servers
	$(PYTEST) -m "not (slow or $(APART))" $(ARGS)

test-slow: .venv/.dev servers
	$(PYTEST) -m "slow and not ($(APART))" $(ARGS)

test-platform: .venv/.dev servers
	$(PYTEST) -m platform $(ARGS)

test-hosts: .venv/.hosts servers
	$(BIN)/pytest --numprocesses 2 --dist loadgroup -m hosts $(ARGS)

test-training: .venv-train/.done
	.venv-train/bin/pytest -m training tests/research/training $(ARGS)

test-mem0: .venv-mem0/.done
	.venv-mem0/bin/pytest -m mem0 tests/engine/test_mem0.py $(ARGS)

train-loop: .venv-train/.done servers
	.venv-train/bin/python -m loadtest.figures.training_loop $(ARGS)

lint: .venv/.hosts
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

load: .venv/.dev servers
	$(BIN)/python -m loadtest.load $(ARGS)

chaos: .venv/.dev servers
	$(BIN)/python -m loadtest.chaos $(ARGS)

autoscale: .venv/.dev servers
	$(BIN)/python -m loadtest.autoscale $(ARGS)

schemas: .venv/.server
	$(BIN)/python -m memcoach.wire.schemas schemas/v1
	$(BIN)/python -m memcoach.server.gateway.openapi > schemas/v1/openapi.json

# Pins the newest versions that pyproject.toml allows.
pins:
	$(PYTHON) -m venv --clear .venv
	$(BIN)/python -m pip install --quiet --editable '.[dev,hosts]'
	$(BIN)/python -m pip freeze --exclude-editable > constraints.txt

servers:
	@sh infra/scripts/install-servers.sh

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("memcoach needs Python 3.11 or later. Try: make PYTHON=python3.12")'
	$(PYTHON) -m venv .venv

$(BIN)/uv: | $(BIN)/python
	$(PIP) uv

.venv/.plain: pyproject.toml constraints.txt | $(BIN)/python
	$(PIP) --editable .
	@touch $@

.venv/.server .venv/.dev: .venv/.%: pyproject.toml constraints.txt | $(BIN)/uv
	$(INSTALL) --editable '.[$*]'
	@touch $@ .venv/.plain .venv/.server

.venv/.hosts: .venv/.dev
	$(INSTALL) --editable '.[dev,hosts]'
	@touch $@

# PyTorch has an environment of its own, so that no other target has to install it.
.venv-train/.done: pyproject.toml constraints-train.txt
	$(PYTHON) -m venv .venv-train
	.venv-train/bin/python -m pip install --quiet --constraint constraints-train.txt \
		--editable '.[server,train]' hypothesis pytest pytest-timeout
	@touch $@

# So has Mem0, which needs an older protobuf than the one that is pinned for the rest.
.venv-mem0/.done: pyproject.toml constraints-mem0.txt
	$(PYTHON) -m venv .venv-mem0
	.venv-mem0/bin/python -m pip install --quiet --constraint constraints-mem0.txt \
		--editable '.[server,mem0]' hypothesis pytest pytest-timeout
	@touch $@

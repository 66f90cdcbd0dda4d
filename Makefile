PYTHON ?= python3
BIN := .venv/bin
PIP := $(BIN)/python -m pip install --quiet --disable-pip-version-check -c constraints.txt

# Without cached bytecode, each of the suite's many processes would compile its imports again.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: run install test test-clients test-faults test-sdk lint docs

run: install  ## Start Thyma in the background; `thyma down` stops it
	@$(BIN)/thyma up --detach

install: .venv/.installed

# Three workers even on two cores, since many tests wait for a daemon or a job.
test: .venv/.dev-installed  ## ARGS goes to pytest
	$(BIN)/python -m pytest --numprocesses=3 --dist=loadfile $(ARGS)

test-clients: .venv/.dev-installed  ## Five real coding tools against a scripted model; needs npm
	$(BIN)/python -m tests.real_clients --numprocesses=2 $(ARGS)

test-faults: .venv/.dev-installed  ## Kills, a full disk, scale-out, upgrades, the image, schemathesis
	$(BIN)/python -m pytest tests/faults --numprocesses=2 --dist=loadfile $(ARGS)

# In an environment of its own, which has the agent frameworks and no Django. From sdk/, because
# the OpenAI Agents SDK is also called `agents`.
test-sdk: install .venv/sdk/.installed  ## The Python client: mypy, then its tests against `thyma up`
	cd sdk && ../.venv/sdk/bin/mypy
	cd sdk && ../.venv/sdk/bin/pytest $(ARGS)

lint: .venv/.dev-installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/djlint templates --check --lint
	@! grep -rnE '.{201}' templates # djLint leaves a long line that it cannot break
	$(BIN)/mypy
	$(BIN)/lint-imports
	THYMA_HOME=/nonexistent $(BIN)/python -W ignore::RuntimeWarning manage.py makemigrations --check --dry-run

docs: install  ## Write the CLI reference from the help
	$(BIN)/python -m thyma.cli.reference > docs/cli.md

$(BIN)/pip:
	@$(PYTHON) -m thyma.stack.platforms
	$(PYTHON) -m venv .venv

.venv/.installed: pyproject.toml constraints.txt | $(BIN)/pip
	@echo "Installing Thyma into .venv; this takes a minute."
	@$(PIP) --editable .
	@touch $@

.venv/.dev-installed: pyproject.toml constraints.txt | $(BIN)/pip
	@echo "Installing Thyma and its test tools into .venv; this takes a minute."
	@$(PIP) --editable '.[dev]'
	@touch $@ .venv/.installed

.venv/sdk/.installed: sdk/pyproject.toml sdk/constraints.txt | $(BIN)/pip
	$(BIN)/python -m venv .venv/sdk
	.venv/sdk/bin/pip install --quiet --disable-pip-version-check -c sdk/constraints.txt --editable './sdk[dev]'
	@touch $@

PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
# The releases of claude-agent-sdk that carry Claude Code 2.1.176, 2.1.219 and 2.1.257.
OLDER_SDKS ?= 0.2.100 0.2.127 0.2.150
# And 2.1.329, the oldest that the sandbox accepts.
SANDBOX_SDK ?= 0.2.186
# Ray has an environment of its own, so that the tests show that nothing else needs it.
RAY := $(VENV)/cluster

.PHONY: demo test test-all contract lint install crash soak upgrade cluster bench sends github-schemas

demo: $(VENV)/.demo
	$(BIN)/loopwarden demo

# Without cached bytecode, each of pytest's workers spends seconds on compiling the tests.
PYTEST := PYTHONDONTWRITEBYTECODE= $(BIN)/pytest -q -n 3 --dist worksteal

test: $(VENV)/.dev
	$(PYTEST) -m "not long"

test-all: $(VENV)/.dev
	$(PYTEST)

contract: $(VENV)/.dev $(VENV)/older/$(SANDBOX_SDK)/claude_agent_sdk/_bundled/claude $(OLDER_SDKS:%=contract-%)
	LW_TEST_CLI="$(abspath $(word 2,$^))" $(BIN)/pytest -q tests/daemon/test_sandbox.py -k "ordinary_work and headless"

contract-%: $(VENV)/.dev $(VENV)/older/%/claude_agent_sdk/_bundled/claude
	LW_TEST_CLI="$(abspath $(word 2,$^))" $(BIN)/pytest -q tests/workers/test_contract.py -k headless

.PRECIOUS: $(VENV)/older/%/claude_agent_sdk/_bundled/claude
$(VENV)/older/%/claude_agent_sdk/_bundled/claude: | $(BIN)/pip
	$(BIN)/pip install --quiet --disable-pip-version-check --no-deps --only-binary :all: --target $(VENV)/older/$* claude-agent-sdk==$*

lint: $(VENV)/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

crash: $(VENV)/.dev
	$(BIN)/python -m tests.sweeps.crash

soak: $(VENV)/.dev
	$(BIN)/python -m tests.sweeps.soak

upgrade: $(VENV)/.dev
	$(BIN)/python -m tests.sweeps.upgrade

cluster: $(RAY)/.cluster
	$(RAY)/bin/python -m tests.sweeps.cluster $(PARTS)

bench: $(VENV)/.dev
	$(BIN)/python -m benchmarks.speed
	$(BIN)/python -m benchmarks.cost

sends: $(VENV)/.dev
	$(BIN)/python -m benchmarks.sends

github-schemas: $(VENV)/.dev
	$(BIN)/python -m tests.support.github_schemas.extract

install: $(VENV)/.dev

$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Python 3.11 or later is needed: try make PYTHON=python3.11")'
	$(PYTHON) -m venv $(VENV)

$(VENV)/.demo $(VENV)/.dev: $(VENV)/.%: pyproject.toml constraints.txt | $(BIN)/pip
	$(BIN)/pip install --quiet --disable-pip-version-check -c constraints.txt -e '.[$*]'
	@touch $@

$(RAY)/.cluster: pyproject.toml constraints.txt | $(BIN)/pip
	$(BIN)/python -m venv $(RAY)
	$(RAY)/bin/pip install --no-compile --quiet --disable-pip-version-check -c constraints.txt -e '.[demo,cluster]'
	@touch $@

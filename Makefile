PYTHON ?= python3
VENV ?= .venv
BIN = $(VENV)/bin
UV ?= uv
OLDEST_PYTHON ?= 3.11
NEWEST_PYTHON ?= 3.14
SEED ?= $(shell date +%s)

# The tests start hundreds of daemons, and each would compile gazed anew.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test test-long test-versions test-oldest test-newest lint bench psychopy windows vm-test install-test lock

demo: $(VENV)/.installed
	$(BIN)/gazed demo $(ARGS)

test: $(VENV)/.dev-installed
	$(BIN)/pytest -n 4 --dist worksteal $(ARGS)

# New random sessions on each run. `make test-long SEED=N` repeats the run that printed N.
test-long: $(VENV)/.dev-installed
	GAZED_SEED=$(SEED) $(BIN)/pytest -n 2 tests/daemon/test_random_sessions.py tests/daemon/test_truth.py $(ARGS)

test-versions: test-oldest test-newest

# The lowest version that pyproject.toml allows of each dependency, with any tools that suit them.
test-oldest:
	$(UV) venv --quiet --clear --python $(OLDEST_PYTHON) $(VENV)-oldest
	$(UV) pip compile --quiet --python $(VENV)-oldest --resolution lowest-direct --only-binary :all: \
		--output-file $(VENV)-oldest/lowest.txt pyproject.toml >/dev/null
	$(UV) pip install --quiet --python $(VENV)-oldest --constraint $(VENV)-oldest/lowest.txt --editable '.[dev]'
	$(VENV)-oldest/bin/pytest -n 4 --dist worksteal $(ARGS)

test-newest:
	$(UV) venv --quiet --clear --python $(NEWEST_PYTHON) $(VENV)-newest
	$(UV) pip install --quiet --python $(VENV)-newest --editable '.[dev]'
	$(VENV)-newest/bin/pytest -n 4 --dist worksteal $(ARGS)

lint: $(VENV)/.dev-installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	DENO_NO_UPDATE_CHECK=1 $(BIN)/deno lint
	DENO_NO_UPDATE_CHECK=1 $(BIN)/deno fmt --check

bench: $(VENV)/.dev-installed
	$(BIN)/python -m benchmarks $(ARGS)

psychopy: $(VENV)/.dev-installed
	. $(BIN)/activate && tests/psychopy/run.sh $(ARGS)

windows: $(VENV)/.dev-installed
	$(BIN)/mypy --platform win32 --cache-dir .mypy_cache/win32
	$(BIN)/mypy --platform darwin --cache-dir .mypy_cache/darwin
	. $(BIN)/activate && UV=$(UV) tests/windows/run.sh $(ARGS)

vm-test:
	PYTHON=$(PYTHON) tests/vm/run.sh

install-test:
	tests/systemd/install.sh $(ARGS)

lock:
	rm -rf $(VENV)-lock
	$(PYTHON) -m venv $(VENV)-lock
	$(VENV)-lock/bin/pip install --quiet --editable '.[dev]'
	$(VENV)-lock/bin/pip freeze --exclude-editable > constraints.txt
	rm -rf $(VENV)-lock

$(VENV)/.installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install --quiet --constraint constraints.txt --editable .
	touch $@

$(VENV)/.dev-installed: $(VENV)/.installed
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[dev]'
	touch $@

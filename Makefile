PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
# Exact versions, so that a new release of a library cannot break the tests. `make constraints` moves them on.
PINS := .ci/constraints.txt
INSTALL := $(BIN)/pip install -q --constraint $(PINS) --build-constraint $(PINS)

.PHONY: demo test lint bench accuracy constraints clean

demo: $(VENV)/.installed
	$(BIN)/lmfit fixtures/mtcars.csv "mpg ~ wt + hp"

test: lint
	$(BIN)/pytest -q -n auto

lint: $(VENV)/.developing
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# The Python peers get their own environment: none of them is a dependency of lmfit.
bench: $(VENV)/.installed .venv-peers/.installed
	$(BIN)/python -m compileall -q lmcli
	$(BIN)/python -m tests.benchmarks $(ARGS)

accuracy: $(VENV)/.installed .venv-peers/.installed
	$(BIN)/python -m tests.benchmarks.accuracy

constraints:
	$(PYTHON) -m venv --clear .venv-latest
	.venv-latest/bin/pip install -q -e ".[dev]" hatchling editables
	.venv-latest/bin/pip freeze --exclude-editable > $(PINS)
	rm -rf .venv-latest

clean:
	rm -rf $(VENV) .venv-peers .bench .mypy_cache .ruff_cache .pytest_cache .import_linter_cache

$(VENV)/.installed: pyproject.toml $(PINS)
	$(PYTHON) -m venv $(VENV)
	$(INSTALL) -e .
	$(BIN)/python -m compileall -q lmcli
	touch $@

$(VENV)/.developing: $(VENV)/.installed
	$(INSTALL) -e ".[dev]"
	touch $@

.venv-peers/.installed:
	$(PYTHON) -m venv .venv-peers
	.venv-peers/bin/pip install -q -e . openpyxl pandas polars statsmodels
	touch $@

PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin

.PHONY: demo test lint bench accuracy clean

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

clean:
	rm -rf $(VENV) .venv-peers .bench .mypy_cache .ruff_cache .pytest_cache .import_linter_cache

$(VENV)/.installed: pyproject.toml
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install -q -e .
	$(BIN)/python -m compileall -q lmcli
	touch $@

$(VENV)/.developing: $(VENV)/.installed
	$(BIN)/pip install -q -e ".[dev]"
	touch $@

.venv-peers/.installed:
	$(PYTHON) -m venv .venv-peers
	.venv-peers/bin/pip install -q openpyxl pandas polars statsmodels
	touch $@

PYTHON ?= python3
BIN := .venv/bin
READY := .venv/.ready

.PHONY: serve test lint setup

serve: $(READY)
	$(BIN)/tasksink serve $(ARGS)

test: $(READY)
	$(BIN)/pytest -n auto --maxprocesses 4 $(ARGS)

lint: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

setup: $(READY)

$(READY): pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --constraint constraints.txt --editable ".[dev]"
	touch $@

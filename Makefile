PYTHON ?= python3
BIN := .venv/bin
READY := .venv/.ready
SERVING := .venv/.serving

.PHONY: serve test test-install lint lint-js bench bench-dashboard setup

serve: $(SERVING)
	$(BIN)/tasksink serve $(ARGS)

# Tests start hundreds of processes, and with PYTHONDONTWRITEBYTECODE each would compile the source.
test: $(READY)
	$(BIN)/python -m compileall -q runtime app
	$(BIN)/pytest -n auto --maxprocesses 4 --dist worksteal $(ARGS)

# Installs the wheel, and the last commit, each into a new environment.
test-install: $(READY)
	$(BIN)/pytest tests/install $(ARGS)

lint: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# Only this needs Node.js.
lint-js: node_modules/.ready
	npx --no-install eslint --max-warnings 0 static/js

bench: $(READY)
	$(BIN)/python -m benchmarks.peers $(ARGS)

bench-dashboard: $(READY)
	$(BIN)/python -m benchmarks.dashboard $(ARGS)

setup: $(READY)

node_modules/.ready: package.json
	npm install --silent --no-package-lock --ignore-scripts
	touch $@

$(READY): pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --constraint constraints.txt --editable ".[dev,torch]"
	touch $@ $(SERVING)

# Serving needs neither PyTorch nor the tools of development.
$(SERVING): pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --constraint constraints.txt --editable .
	touch $@

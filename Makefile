PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
CASES ?= course faults inference nist tables open/trust

.PHONY: demo test lint accept bench

demo: $(VENV)/.core
	@mkdir -p build
	$(BIN)/surefit fit examples/penguins.csv --target body_mass_g --out build/penguins.json \
		--report build/penguins.html
	$(BIN)/surefit predict build/penguins.json examples/penguins.csv --interval 0.95 --out build/predictions.csv
	@head -n 4 build/predictions.csv
	@echo "Open build/penguins.html in a browser."

test: $(VENV)/.test
	$(BIN)/pytest -n auto --maxprocesses 4

lint: $(VENV)/.lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

accept: $(VENV)/.core
	@if [ -f ../shared/check.py ]; then PATH="$(abspath $(BIN)):$$PATH" $(BIN)/python ../shared/check.py $(CASES); \
	else echo "Skipped: the acceptance cases in ../shared are absent."; fi

bench: $(VENV)/.bench
	env -u PYTHONDONTWRITEBYTECODE $(BIN)/python bench/run.py $(WORKLOADS)

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(VENV)/.core: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable .
	@touch $@

$(VENV)/.test $(VENV)/.lint $(VENV)/.bench: $(VENV)/.%: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable ".[$*]"
	@touch $@ $(VENV)/.core

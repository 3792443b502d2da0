PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
# What meets each dependency, in about two minutes.
QUICK := tests/tables tests/core tests/estimators/test_holders.py tests/estimators/test_protocol.py \
	tests/linear_model tests/command/test_commands.py tests/command/test_on_windows.py tests/export/test_cells.py \
	tests/inference/test_classical.py tests/page/test_settings.py tests/streaming/test_spill.py tests/test_saved_models.py
THEIRS := base logistic ridge coordinate_descent sparse_coordinate_descent
# Warnings fail our own tests, but neither scikit-learn's nor a run on old libraries, which warn of one another.
LENIENT := -o filterwarnings= --disable-warnings

.PHONY: demo test floors lint sklearn-tests bench sweep

demo: $(VENV)/.core
	@mkdir -p build
	$(BIN)/surefit fit examples/penguins.csv --target body_mass_g --out build/penguins.json \
		--report build/penguins.html
	$(BIN)/surefit predict build/penguins.json examples/penguins.csv --interval 0.95 --out build/predictions.csv
	@head -n 4 build/predictions.csv
	@echo "Open build/penguins.html in a browser."

test: $(VENV)/.test
	$(BIN)/pytest -n auto --maxprocesses 4

floors: $(VENV)/.floors
	$(BIN)/uv venv --quiet --clear --python $(BIN)/python build/floors
	$(BIN)/uv pip install --quiet --python build/floors --resolution lowest-direct --editable ".[test]"
	build/floors/bin/pytest -n auto --maxprocesses 4 $(LENIENT) $(QUICK)

lint: $(VENV)/.lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

sklearn-tests: $(VENV)/.test
	PYTHONPATH=tests/linear_model $(BIN)/pytest -p their_tests -p no:cacheprovider -q --tb=short $(LENIENT) -rfE \
		--pyargs $(THEIRS:%=sklearn.linear_model.tests.test_%)

bench: $(VENV)/.bench
	env -u PYTHONDONTWRITEBYTECODE -u OPENBLAS_CORETYPE -u OPENBLAS_L2_SIZE $(BIN)/python bench/run.py $(WORKLOADS)

sweep: $(VENV)/.sweep
	$(BIN)/python bench/rdatasets_sweep.py

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(VENV)/.core: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable .
	@touch $@

$(VENV)/.test $(VENV)/.floors $(VENV)/.lint $(VENV)/.bench $(VENV)/.sweep: $(VENV)/.%: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable ".[$*]"
	@touch $@ $(VENV)/.core

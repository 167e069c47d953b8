PYTHON ?= python3
VENV ?= .venv
BIN = $(VENV)/bin
MINIMUM ?= $(VENV)-minimum
PYTEST_OPTIONS ?= -q -n auto --maxprocesses 4

.PHONY: demo test test-minimum lint docs benchmarks calibration

demo: $(VENV)/.core
	$(BIN)/python examples/noisy_picture.py out/cell.png
	$(BIN)/rgcv denoise out/cell.png -o out/cell_denoised.png --report out/cell.html

test: $(VENV)/.dev
	OPENBLAS_NUM_THREADS=1 $(BIN)/pytest $(PYTEST_OPTIONS)

test-minimum: $(MINIMUM)/.test
	OPENBLAS_NUM_THREADS=1 $(MINIMUM)/bin/pytest $(PYTEST_OPTIONS)

lint: $(VENV)/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

docs: $(VENV)/.dev
	$(BIN)/mkdocs build --strict

benchmarks: $(VENV)/.benchmarks
	$(BIN)/python -m benchmarks.speed

calibration: $(VENV)/.core
	$(BIN)/python -m benchmarks.calibration

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(VENV)/.core: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install -q -e .
	touch $@

# Each library that users install, at exactly the lowest version that pyproject.toml allows.
$(MINIMUM)/.test: pyproject.toml
	$(PYTHON) -m venv --clear $(MINIMUM)
	sed -n '/^dependencies/,/^test = /p' $< | grep -o '"[^"]*>=[^"]*"' | sed 's/"//g; s/\[.*\]//; s/>=/==/' > $(MINIMUM)/lowest.txt
	$(MINIMUM)/bin/python -m pip install -q -c $(MINIMUM)/lowest.txt -e ".[test]"
	touch $@

$(VENV)/.dev $(VENV)/.benchmarks: $(VENV)/.%: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install -q -e ".[$*]"
	touch $@

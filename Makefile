PYTHON ?= python3
VENV ?= .venv
BIN = $(VENV)/bin

.PHONY: demo test lint docs benchmarks calibration

demo: $(VENV)/.core
	$(BIN)/python examples/noisy_picture.py out/cell.png
	$(BIN)/rgcv denoise out/cell.png -o out/cell_denoised.png --report out/cell.html

test: $(VENV)/.dev
	OPENBLAS_NUM_THREADS=1 $(BIN)/pytest -q -n auto --maxprocesses 4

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

$(VENV)/.dev $(VENV)/.benchmarks: $(VENV)/.%: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install -q -e ".[$*]"
	touch $@

PYTHON ?= python3
VENV ?= .venv
TORCH ?= torch
BIN := $(VENV)/bin

.PHONY: install extras verify test lint benchmark

install: $(VENV)/installed

$(VENV)/installed: setup.cfg
	$(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install --quiet --editable ".[test,lint]"
	touch $@

verify: install
	$(BIN)/bspline-nets verify $(ARGS)

# PyTorch and ONNX, so that their tests are not skipped.
extras: install
	$(BIN)/python -m pip install --quiet $(TORCH) --editable ".[benchmark]"

test: install
	$(BIN)/python -m pytest --quiet --numprocesses auto --maxprocesses 4

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

benchmark: extras
	for script in verification/benchmark_*.py; do $(BIN)/python $$script || exit; done

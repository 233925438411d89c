PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin

.PHONY: install verify test lint benchmark

install: $(VENV)/installed

$(VENV)/installed: setup.cfg
	$(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install --quiet --editable ".[test,lint]"
	touch $@

verify: install
	$(BIN)/bspline-nets verify $(ARGS)

test: install
	$(BIN)/python -m pytest --quiet --numprocesses auto --maxprocesses 4

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

benchmark: install
	$(BIN)/python -m pip install --quiet --editable ".[benchmark]"
	$(BIN)/python verification/benchmark_engine.py

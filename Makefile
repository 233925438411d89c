PYTHON ?= python3
VENV ?= .venv
TORCH ?= torch
BIN := $(VENV)/bin

.PHONY: install extras verify test lint docs installs oldest benchmark

install: $(VENV)/installed

$(VENV)/installed: setup.cfg
	$(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install --quiet --no-compile --editable ".[test,lint,docs]"
	touch $@

verify: install
	$(BIN)/bspline-nets verify $(ARGS)

# PyTorch and ONNX, so that their tests are not skipped.
extras: install
	$(BIN)/python -m pip install --quiet --no-compile $(TORCH) --editable ".[benchmark]"

test: install
	OPENBLAS_NUM_THREADS=1 $(BIN)/python -m pytest --quiet --dist worksteal --numprocesses auto --maxprocesses 4

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

docs: install
	$(BIN)/mkdocs build

installs:
	.ci/installs wheel sdist git

# The tests, with every dependency pinned to the least version that setup.cfg allows.
oldest:
	$(PYTHON) -m venv $(VENV)-oldest
	$(VENV)-oldest/bin/python -m pip install --quiet --editable ".[test,benchmark]" $$(sed -n 's/^ *\([a-z0-9-]*\)>=/\1==/p' setup.cfg)
	NUMBA_CACHE_DIR=$(abspath $(VENV)-oldest/kernels) OPENBLAS_NUM_THREADS=1 $(VENV)-oldest/bin/python -m pytest --quiet --dist worksteal --numprocesses auto

benchmark: extras
	$(BIN)/python verification/benchmark.py $(ARGS)

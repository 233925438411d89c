PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
INSTALL := $(BIN)/python -m pip install --quiet --no-compile
# Without cached bytecode, each process that a test starts would spend seconds on its imports.
unexport PYTHONDONTWRITEBYTECODE
PYTEST := OPENBLAS_NUM_THREADS=1 $(BIN)/python -m pytest --quiet --dist worksteal --numprocesses auto --maxprocesses 4

.PHONY: install extras verify test test-thorough test-slow test-extras lint docs installs benchmark

# Each target installs only what it needs. An empty file in the environment records what is there.
$(VENV)/pyvenv.cfg:
	$(PYTHON) -m venv $(VENV)

$(VENV)/has-package: setup.cfg | $(VENV)/pyvenv.cfg
	$(INSTALL) --editable .
	touch $@

$(VENV)/has-%: setup.cfg | $(VENV)/pyvenv.cfg
	$(INSTALL) --editable ".[$*]"
	touch $@ $(VENV)/has-package

install: $(VENV)/has-package

# PyTorch, diffusers, ONNX and onnxruntime.
extras: $(VENV)/has-benchmark

verify: install
	$(BIN)/bspline-nets verify $(ARGS)

test: $(VENV)/has-test
	$(PYTEST) -m "not thorough and not slow" $(ARGS)

test-thorough: $(VENV)/has-test
	$(PYTEST) -m "thorough and not slow" $(ARGS)

test-slow: $(VENV)/has-test
	$(PYTEST) -m slow $(ARGS)

# The tests that `make test` skips for want of the extras.
test-extras: $(VENV)/has-test extras
	$(PYTEST) -m extras

lint: $(VENV)/has-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/python .ci/docstrings.py
	$(BIN)/mypy
	$(BIN)/lint-imports

docs: $(VENV)/has-docs
	$(BIN)/mkdocs build

installs:
	.ci/installs wheel sdist git

benchmark: extras
	$(BIN)/python verification/benchmarks/features.py $(ARGS)

VENV ?= .venv
BIN = $(VENV)/bin
PYTHON ?= python3
# The tests start dozens of processes, and with no bytecode each would compile the source again.
PYTEST = OMP_NUM_THREADS=1 PYTHONDONTWRITEBYTECODE= $(BIN)/pytest --numprocesses auto --maxprocesses 4 --dist loadfile

.PHONY: demo test quick freeze lint bench dist-check

demo: $(VENV)/.installed
	$(BIN)/hubspoke demo

test: $(VENV)/.installed-dev
	$(PYTEST) --no-loadscope-reorder

quick: $(VENV)/.installed-dev
	$(PYTEST) -m "not slow"

freeze: $(VENV)/.installed-dev
	PYTHONPATH=. $(BIN)/python tests/frozen_runs.py

lint: $(VENV)/.installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: $(VENV)/.installed-bench
	$(BIN)/python -m benchmarks

dist-check:
	PYTHON=$(PYTHON) .ci/dist-check

$(BIN)/pip:
	$(PYTHON) -m venv $(VENV)

$(VENV)/.installed: TARGET = .
$(VENV)/.installed-dev: TARGET = .[dev,ray]
$(VENV)/.installed-bench: TARGET = .[bench]
$(VENV)/.installed $(VENV)/.installed-dev $(VENV)/.installed-bench: pyproject.toml constraints.txt | $(BIN)/pip
	$(BIN)/pip install --constraint constraints.txt --editable "$(TARGET)"
	touch $@ $(VENV)/.installed

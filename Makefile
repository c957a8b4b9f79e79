# Each target builds .venv and installs what it needs. Only Python 3.11 to 3.13 and make are required.
PYTHON ?= $(firstword $(foreach name,python3 python3.13 python3.12 python3.11, \
	$(shell $(name) -c 'import sys; sys.exit(not (3, 11) <= sys.version_info < (3, 14))' 2>/dev/null && echo $(name))))
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --quiet --disable-pip-version-check --constraint constraints.txt
QUICK_FLAG := $(if $(filter-out 0,$(QUICK)),--quick)

.PHONY: run install test lint reproduce-figures bench

run: .venv/core.stamp
	$(BIN)/hdem run method=double system=500bus

install: .venv/core.stamp

test: .venv/dev.stamp
	OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 MKL_NUM_THREADS=1 $(BIN)/python -m pytest --quiet --numprocesses auto

lint: .venv/dev.stamp
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

# QUICK=1 makes a rough version. Stopped and run again, it resumes.
reproduce-figures: .venv/core.stamp
	$(BIN)/python scripts/reproduce_paper.py $(QUICK_FLAG)
	$(BIN)/python scripts/reproduce_slides.py $(QUICK_FLAG)

bench: .venv/bench.stamp
	$(BIN)/python scripts/bench_recovery.py
	$(BIN)/python scripts/bench_training.py
	$(BIN)/python scripts/bench_identification.py

$(BIN)/python:
	$(if $(PYTHON),,$(error hdem needs Python 3.11, 3.12 or 3.13; name one with PYTHON=/path/to/python))
	$(PYTHON) -m venv .venv || { rm -rf .venv; exit 1; }

.venv/core.stamp: pyproject.toml constraints.txt | $(BIN)/python
	@echo "Installing hdem into .venv; the first time takes a few minutes."
	$(INSTALL) --editable .
	@touch $@

# ANDES generates its model code on first use, which parallel tests must not race to do.
.venv/dev.stamp: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) --editable ".[dev]"
	$(BIN)/python -c "import andes; andes.System(default_config=True)"
	@touch $@ .venv/core.stamp

.venv/bench.stamp: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) --editable ".[bench]"
	@touch $@ .venv/core.stamp

PYTHON ?= python3
VENV := .venv
BIN := $(VENV)/bin
INSTALLER ?= $(BIN)/python -m pip install

.PHONY: demo test lint benchmarks

demo: $(VENV)/.demo
	$(BIN)/python -m bench run configs/faces.yaml --explain

test: $(VENV)/.dev
	$(BIN)/python -m pytest -n 2 --dist worksteal $(TESTS)

lint: $(VENV)/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

benchmarks: $(VENV)/.peers
	env -u OPENBLAS_CORETYPE -u OPENBLAS_L2_SIZE $(BIN)/python -m benchmarks

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(VENV)/.demo: EXTRAS := tables,networks
$(VENV)/.dev: EXTRAS := tables,networks,cluster,dev
$(VENV)/.peers: EXTRAS := tables,networks,peers
$(VENV)/.demo $(VENV)/.dev $(VENV)/.peers: pyproject.toml | $(BIN)/python
	$(INSTALLER) --quiet --editable ".[$(EXTRAS)]"
	touch $@

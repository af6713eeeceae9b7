PYTHON ?= python3
DATA ?= datasets/loans.csv
LABEL ?= $(if $(filter datasets/loans.csv,$(DATA)),repaid)
VENV := .venv
BIN := $(VENV)/bin
LOWEST := .venv-lowest
INSTALLER ?= $(BIN)/python -m pip install --prefer-binary
PYTEST := -m pytest -n 2 --dist worksteal
# Of the `dev` extra, those that need no newer libraries than we do.
TOOLS := hatchling hypothesis ipykernel markdown-it-py nbclient openpyxl playwright pytest pytest-xdist uv
# What has broken under older libraries before, and a whole `compare`, gate and saved model.
QUICK := tests/utils/test_pandas_versions.py tests/utils/test_files.py tests/test_journey.py \
	tests/data/test_images.py tests/data/test_table.py tests/registry/test_models.py

.PHONY: compare demo test lint lowest lowest-quick lowest-encoders installs benchmarks

compare: $(VENV)/.demo
	$(BIN)/python -m bench compare "$(DATA)" $(if $(LABEL),--label "$(LABEL)")

demo: $(VENV)/.demo
	$(BIN)/python -m bench run configs/faces.yaml --explain

test: $(VENV)/.dev
	$(BIN)/python $(PYTEST) $(TESTS)

lint: $(VENV)/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

lowest: $(LOWEST)/.dev
	$(LOWEST)/bin/python $(PYTEST) $(TESTS)

lowest-quick: $(LOWEST)/.dev
	$(LOWEST)/bin/python $(PYTEST) -m 'not slow' $(QUICK)

lowest-encoders: $(LOWEST)-encoders/.dev
	$(LOWEST)-encoders/bin/python -m pytest tests/features/test_embed.py tests/registry/test_steps.py -k embed

installs: $(VENV)/.dev
	$(BIN)/python $(PYTEST) tests/installs.py

benchmarks: $(VENV)/.peers
	env -u OPENBLAS_CORETYPE -u OPENBLAS_L2_SIZE $(BIN)/python -m benchmarks

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(VENV)/.dev: EXTRAS := [tables,networks,cluster,dev]
$(VENV)/.peers: EXTRAS := [tables,networks,peers]
$(VENV)/.demo $(VENV)/.dev $(VENV)/.peers: pyproject.toml | $(BIN)/python
	$(INSTALLER) --quiet --editable ".$(EXTRAS)"
	touch $@

# The lowest version that pyproject.toml allows of each library, and the newest test tools. They need Python 3.11 or 3.12.
$(LOWEST)/.dev: WITH := tables,networks,cluster
$(LOWEST)-encoders/.dev: WITH := embeddings
$(LOWEST)/.dev $(LOWEST)-encoders/.dev: pyproject.toml | $(VENV)/.dev
	$(BIN)/uv venv --quiet --clear --python $(PYTHON) $(@D)
	$(BIN)/uv pip compile --quiet --python $(@D) --resolution lowest-direct --no-deps --extra $(WITH) \
		pyproject.toml > $(@D)/versions.txt
	$(BIN)/uv pip install --quiet --python $(@D) --constraint $(@D)/versions.txt --editable ".[$(WITH)]" $(TOOLS)
	touch $@

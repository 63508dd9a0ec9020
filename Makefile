PYTHON ?= python3
BIN := .venv/bin
KERNELS := $(wildcard penchant/model/*.py trainer/*.py trainer/kernels/*.py)

.PHONY: run install test lint

run: .venv/compiled  ## Serve a demo on port 8000
	$(BIN)/penchant serve --demo

install: .venv/compiled  ## Build .venv with every extra

test: .venv/compiled
	$(BIN)/pytest -n 2 --dist worksteal

lint: .venv/installed
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

.venv/installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[postgres,dask,dev]'
	touch $@

# numba's cache does not notice an edit to a kernel that a kernel in another file calls.
.venv/compiled: .venv/installed $(KERNELS)
	@echo "Compiling the kernels, which takes about half a minute."
	find penchant service trainer -name '*.nb[ic]' -delete
	$(BIN)/python -m trainer.warm_up
	touch $@

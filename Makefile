PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/pip install --quiet --constraint constraints.txt --editable

.PHONY: run install test test-package test-containers lint up

run: .venv/installed  ## Serve a demo on port 8000
	$(BIN)/penchant serve --demo

install: .venv/extras  ## Build .venv with every extra, and compile the kernels
	$(BIN)/python -m penchant.trainer.warm_up

test: install
	$(BIN)/pytest -n 2 --dist worksteal

test-package: .venv/extras  ## Build and install in each way that users do
	$(BIN)/pytest tests/package --timeout 1800

# The first test waits for the images to be built.
test-containers: .venv/extras  ## Build the image and run the compose services, without Docker
	$(BIN)/pytest tests/containers --timeout 1800

lint: .venv/extras
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

up:  ## Write secrets to .env and start the compose deployment
	deploy/write-secrets
	docker compose up --build --detach --wait --remove-orphans

.venv/installed: pyproject.toml constraints.txt
	@test -L penchant/service || { echo 'This needs links: git clone --config core.symlinks=true'; exit 1; }
	$(PYTHON) -m venv .venv
	$(INSTALL) .
	touch $@

.venv/extras: .venv/installed
	$(INSTALL) '.[postgres,mysql,dask,dev]'
	touch $@

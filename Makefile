PYTHON ?= python3
BIN := .venv/bin
INSTALLED := .venv/installed
INSTALL ?= $(BIN)/python -m pip install

.PHONY: run test lint bench ui install install-cuda pins

run: $(INSTALLED)
	$(BIN)/python -m orchestrator +sweep=gemv $(ARGS)

# Three, since many tests spend their time waiting for other processes.
test: $(INSTALLED)
	$(BIN)/python -m pytest --numprocesses 3 --dist loadfile --no-loadscope-reorder $(ARGS)

lint: $(INSTALLED)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

bench: $(INSTALLED)
	$(BIN)/python -m benchmarks $(ARGS)

ui: $(INSTALLED)
	$(BIN)/python -m orchestrator ui $(ARGS)

install: $(INSTALLED)

install-cuda: $(INSTALLED)
	$(INSTALL) --quiet --no-deps -r requirements-cuda.txt

$(INSTALLED): requirements.txt pyproject.toml
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("Python 3.11 or newer is needed: make PYTHON=python3.12")'
	$(PYTHON) -m venv .venv
	@echo "Installing the pinned packages into .venv; the first time takes a minute or two."
	$(INSTALL) --quiet --no-deps -r requirements.txt
	$(INSTALL) --quiet --no-deps --no-build-isolation --editable .
	touch $@

# Keeps the current pins where they still fit; add ARGS=--upgrade to move them.
pins:
	echo 'setuptools>=77' | $(BIN)/uv pip compile --quiet --universal --python-version 3.11 --extra ort --extra dev \
		--no-header --no-annotate --output-file requirements.txt $(ARGS) pyproject.toml -
	echo 'cuda-bindings<13' | $(BIN)/uv pip compile --quiet --universal --python-version 3.11 --extra cuda \
		--no-header --no-annotate --constraint requirements.txt pyproject.toml - | grep -E '^(cuda|nvidia)-' >requirements-cuda.txt

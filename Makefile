# Every target sets up what it needs in .venv, from a bare Python.
PYTHON ?= python3
VENV := .venv
BIN := $(VENV)/bin

.PHONY: demo test bench dev

demo: $(VENV)/installed-jit
	$(BIN)/python examples/recover_parameters.py

test: $(VENV)/installed-test
	$(BIN)/python -m pytest -n auto -m "not slow" $(ARGS)

bench: $(VENV)/installed-dev
	$(BIN)/python benchmarks/run.py $(ARGS)

dev: $(VENV)/installed-dev

# One stamp for each extra, so that an edit to pyproject.toml installs again.
$(VENV)/installed-%: pyproject.toml | $(BIN)/pip
	$(BIN)/python -m pip install --quiet --disable-pip-version-check --editable ".[$*]"
	@touch $@

$(BIN)/pip:
	$(PYTHON) -m venv $(VENV)

# Every target sets up what it needs in .venv, from a bare Python.
PYTHON ?= python3
VENV := .venv
BIN := $(VENV)/bin
# The frameworks have an environment of their own, which shows that nothing else needs them.
FRAMEWORKS := $(VENV)/frameworks
# So have the published packages that are differentiated, whose versions are pinned.
PACKAGES := $(VENV)/packages

.PHONY: demo test test-frameworks test-packages bench dev

demo: $(VENV)/installed-jit
	$(BIN)/python examples/recover_parameters.py

test: $(VENV)/installed-test
	$(BIN)/python -m pytest -n auto -m "not slow" $(ARGS)

test-frameworks: $(FRAMEWORKS)/installed
	$(FRAMEWORKS)/bin/python -m pytest -m frameworks tests/interop $(ARGS)

test-packages: $(PACKAGES)/installed
	$(PACKAGES)/bin/python -m pytest -n auto -m packages tests/packages $(ARGS)

bench: $(VENV)/installed-dev
	$(BIN)/python benchmarks/run.py $(ARGS)

dev: $(VENV)/installed-dev

# One stamp for each extra, so that an edit to pyproject.toml installs again.
$(VENV)/installed-%: pyproject.toml | $(BIN)/pip
	$(BIN)/python -m pip install --quiet --disable-pip-version-check --editable ".[$*]"
	@touch $@

$(FRAMEWORKS)/installed: pyproject.toml
	$(PYTHON) -m venv $(FRAMEWORKS)
	$(FRAMEWORKS)/bin/python -m pip install --quiet --disable-pip-version-check \
		torch==2.13.0 tensorflow-cpu --editable ".[test,examples,torch,jax,dask]"
	@touch $@

$(PACKAGES)/installed: pyproject.toml tests/packages/requirements.txt
	$(PYTHON) -m venv $(PACKAGES)
	$(PACKAGES)/bin/python -m pip install --quiet --disable-pip-version-check --no-compile \
		--requirement tests/packages/requirements.txt pytest pytest-xdist --editable .
	@touch $@

$(BIN)/pip:
	$(PYTHON) -m venv $(VENV)

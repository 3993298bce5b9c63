PYTHON ?= python3
VENV ?= .venv
# Flags for the suite, as in: make run ARGS=--op=reduce_max
ARGS ?=

HAS_NVIDIA_DRIVER := $(shell nvidia-smi -L >/dev/null 2>&1 && echo yes)
EXTRAS ?= dev$(if $(HAS_NVIDIA_DRIVER),$(comma)cuda12)
comma := ,

BIN := $(VENV)/bin
INSTALLED := $(VENV)/installed-$(subst $(comma),-,$(EXTRAS))

.PHONY: run test lint install clean

run: install
	$(BIN)/python -m op_tests.test_reduce $(ARGS)

test: install
	$(BIN)/python -m pytest tests -q -n auto
	$(BIN)/python -m op_tests $(ARGS)

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

install: $(INSTALLED)

$(INSTALLED): pyproject.toml
	$(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install --quiet --editable ".[$(EXTRAS)]" $(PINS)
	touch $@

clean:
	rm -rf $(VENV) build dist .*_cache

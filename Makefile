PYTHON ?= python3
VENV ?= .venv
# Flags for the suite, as in: make run ARGS=--op=reduce_max
ARGS ?=
# Flags for the project's own tests, as in: make quick PYTEST_ARGS=-x
PYTEST_ARGS ?=
# The extra that brings the CUDA plugin: cuda12 or cuda13.
CUDA ?= cuda12
# Where `make gpu` writes its report.
REPORT ?= reports/gpu-$(shell date +%Y%m%d-%H%M%S)

HAS_NVIDIA_DRIVER := $(shell nvidia-smi -L >/dev/null 2>&1 && echo yes)
EXTRAS ?= dev$(if $(HAS_NVIDIA_DRIVER),$(comma)$(CUDA))
comma := ,

BIN := $(VENV)/bin
INSTALLED := $(VENV)/installed-$(subst $(comma),-,$(EXTRAS))
PYTEST := $(BIN)/python -m pytest -q -n auto --dist=worksteal $(PYTEST_ARGS)
# The tests of the core, which seldom start a process.
QUICK_TESTS := $(addprefix tests/,coverage fusion ir ops reference shrink)

# The tests start Python about a thousand times, and each would compile the project's source again.
unexport PYTHONDONTWRITEBYTECODE
# Each core has a process already. NumPy's further threads would spin while they wait for one.
export OPENBLAS_NUM_THREADS ?= 1

.PHONY: run quick test suite gpu hlo offline lint install clean

run: install
	$(BIN)/python -m op_tests.test_reduce $(ARGS)

quick: install
	$(PYTEST) $(QUICK_TESTS)

test: install
	$(PYTEST) tests
	$(BIN)/python -m op_tests --smoke $(ARGS)

suite: install
	$(BIN)/python -m op_tests $(ARGS)

gpu:
	@test -n "$(HAS_NVIDIA_DRIVER)" || { echo "nvidia-smi finds no GPU. 'make hlo' needs none." >&2; exit 2; }
	$(MAKE) install EXTRAS=dev,$(CUDA)
	$(BIN)/python -m op_tests --backend=cuda --report=$(REPORT) $(ARGS)

hlo:
	$(MAKE) install EXTRAS=dev,offline
	$(BIN)/python -m op_tests --backend=cuda-hlo $(ARGS)

offline:
	$(MAKE) install EXTRAS=dev,offline
	$(BIN)/python -m op_tests --backend=cuda-offline $(ARGS)

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/python tools/private_imports.py cinn_like op_tests
	$(BIN)/python tools/backend_names.py cinn_like op_tests

install: $(INSTALLED)

$(INSTALLED): pyproject.toml
	$(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install --quiet --editable ".[$(EXTRAS)]" $(PINS)
	touch $@

clean:
	rm -rf $(VENV) build dist .*_cache

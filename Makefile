# Whoever names what to install, or where, gets an install even if PYTHON has jax already.
WANTS_AN_INSTALL := $(VENV)$(filter cuda12 cuda13,$(CUDA))$(PINS)

PYTHON ?= python3
VENV ?= .venv
# Flags for the suite, as in: make run ARGS=--op=reduce_max
ARGS ?=
# Flags for the project's own tests, as in: make quick PYTEST_ARGS=-x
PYTEST_ARGS ?=
# The extra that brings the CUDA plugin: cuda12 or cuda13. One environment cannot hold both.
CUDA ?= $(or $(CUDA_IN_VENV),$(CUDA_OF_DRIVER),cuda12)
# A folder of wheels, for the packages that PYTHON lacks on a machine with no network.
WHEELS ?= wheels
# Where `make gpu` writes its report.
REPORT ?= reports/gpu-$(shell date +%Y%m%d-%H%M%S)

HAS_NVIDIA_DRIVER := $(shell nvidia-smi -L >/dev/null 2>&1 && echo yes)
CUDA_IN_VENV := $(firstword $(foreach each,cuda12 cuda13,$(if $(wildcard $(VENV)/lib/*/*/jax_$(each)_plugin),$(each))))
# CUDA 13 needs driver 580, and a compute capability of 7.5 in every GPU.
CUDA_OF_DRIVER := $(shell nvidia-smi --query-gpu=driver_version,compute_cap --format=csv,noheader 2>/dev/null | \
  LC_ALL=C awk -F, '$$1 + 0 >= 580 && $$2 + 0 >= 7.5 { fit++ } END { if (fit && fit == NR) print "cuda13" }')
EXTRAS ?= dev$(if $(HAS_NVIDIA_DRIVER),$(comma)$(CUDA))
comma := ,
# The extra with XLA's GPU compiler. `offline` has the plugin for CUDA 12.
COMPILER := $(if $(filter cuda13,$(CUDA)),cuda13,offline)

BIN := $(VENV)/bin
INSTALLED := $(VENV)/installed-$(subst $(comma),-,$(EXTRAS))
PYTEST := $(BIN)/python -m pytest -q -n auto --dist=worksteal $(PYTEST_ARGS)
# The tests of the core, which seldom start a process.
QUICK_TESTS := $(addprefix tests/,coverage fusion ir ops reference shrink)

# The tests start Python about a thousand times, and each would compile the project's source again.
unexport PYTHONDONTWRITEBYTECODE
# Each core has a process already. NumPy's further threads would spin while they wait for one.
export OPENBLAS_NUM_THREADS ?= 1

.PHONY: run quick test suite gpu crosscheck sim hlo offline lint install clean

run: install
	$(BIN)/python -m op_tests.test_reduce $(ARGS)

quick: install
	$(PYTEST) $(QUICK_TESTS)

test: install
	$(PYTEST) tests
	$(BIN)/python -m op_tests --smoke $(ARGS)

suite: install
	$(BIN)/python -m op_tests $(ARGS)

# Where PYTHON has jax with a CUDA plugin, a GPU's targets use it as it is, and need no network.
IN_PLACE := $(PYTHON) tools/run_in_place.py
ifneq ($(filter gpu crosscheck,$(MAKECMDGOALS)),)
RUNS_IN_PLACE := $(if $(WANTS_AN_INSTALL),,$(shell $(IN_PLACE) --has-plugin 2>/dev/null && echo yes))
endif
GPU_PYTHON = $(if $(RUNS_IN_PLACE),$(IN_PLACE) --wheels="$(WHEELS)" --needs=$(1) --,$(BIN)/python)

define prepare_gpu
@test -n "$(HAS_NVIDIA_DRIVER)" || { echo "nvidia-smi finds no GPU. 'make sim' needs none." >&2; exit 2; }
$(if $(RUNS_IN_PLACE),,+$(MAKE) install EXTRAS=dev,$(CUDA))
endef

gpu:
	$(prepare_gpu)
	$(call GPU_PYTHON,report) -m op_tests --backend=cuda --report=$(REPORT) $(ARGS)

crosscheck:
	$(prepare_gpu)
	$(call GPU_PYTHON,simulator) -m cinn_like.cli crosscheck $(ARGS)

sim hlo offline:
	$(MAKE) install EXTRAS=dev,$(COMPILER)
	$(BIN)/python -m op_tests --backend=cuda-$@ $(ARGS)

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

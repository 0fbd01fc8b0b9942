PYTHON_VERSION := $(shell cat .python-version)
PYTHON ?= python$(PYTHON_VERSION)
BIN := .venv/bin
VENV := .venv/made-for-$(PYTHON_VERSION)
LOCK := requirements.lock
RTX := tensorrt-rtx-cu12-libs==1.7.1.116 tensorrt-rtx-cu12-bindings==1.7.1.116

ENGINES := $(CURDIR)/build/engines
CMAKE := PATH="$(CURDIR)/$(BIN):$$PATH" cmake
JOBS := --parallel $(shell nproc)
SLOW ?= slow
STRESS_CALLS ?= 10000
# A test file to each core, and so one thread to each process.
PYTEST := OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses logical --maxprocesses 4 --dist loadfile

.PHONY: demo test test-slow test-native test-gpu benchmarks lock

demo: .venv/lean
	$(BIN)/lungsdk demo

test: .venv/dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/lint-imports
	$(BIN)/mypy
	$(PYTEST)

# TensorRT-RTX is a sibling of TensorRT whose builder runs without a GPU.
test-slow: .venv/dev
	if [ "$$(uname -sm)" = "Linux x86_64" ]; then $(BIN)/pip install --only-binary :all: --no-deps $(RTX); fi
	$(PYTEST) -m "$(SLOW)"

# The C library with both engines, then under the sanitizers, then for ARM under QEMU. Needs what .ci/run installs.
test-native: export QEMU_LD_PREFIX = $(ENGINES)/qemu
test-native: .venv/dev
	.ci/engines
	$(CMAKE) -S . -B build/both -DONNXRUNTIME_ROOT=$(ENGINES)/x86_64
	$(CMAKE) -S . -B build/sanitized -DONNXRUNTIME_ROOT=$(ENGINES)/x86_64 -DLUNGSDK_SANITIZE=ON -DLUNGSDK_STRESS_CALLS=$(STRESS_CALLS)
	$(CMAKE) -S . -B build/aarch64 -DONNXRUNTIME_ROOT=$(ENGINES)/aarch64 -DCMAKE_PREFIX_PATH=$(ENGINES)/aarch64/usr \
		-DLUNGSDK_STRESS_CALLS=8 -DLUNGSDK_OPENVINO=OFF --toolchain runtimes/native/cmake/aarch64.cmake
	for each in both sanitized aarch64; do \
		cmake --build build/$$each $(JOBS) && ctest --test-dir build/$$each --output-on-failure || exit; \
	done
	$(PYTEST) --dist load -m native

# For example: make benchmarks OPTIONS="--data ../data --library build/lib/liblungsdk.so"
benchmarks: .venv/dev
	$(BIN)/pip install --no-deps --requirement benchmarks/$(LOCK)
	$(BIN)/python benchmarks $(OPTIONS)

test-gpu: .venv/dev
	$(BIN)/pip install --constraint $(LOCK) --editable ".[tensorrt]"
	$(BIN)/pytest -m gpu

# Moves both lock files to the latest releases. highdicom never imports pyjpegls, which would need a compiler.
# The peers take the first lock's versions, although NNCF asks for an older networkx.
lock: COMPILE = $(BIN)/uv pip compile pyproject.toml --quiet --universal --upgrade --no-header --no-annotate \
	--python-version $(PYTHON_VERSION) --no-emit-package pyjpegls
lock: | $(VENV)
	$(BIN)/pip install --quiet uv
	$(COMPILE) --extra dev --output-file $(LOCK)
	$(COMPILE) --extra benchmarks --override $(LOCK) --output-file benchmarks/$(LOCK)

$(VENV):
	@$(PYTHON) -c "" 2>/dev/null || { \
		echo "This needs Python $(PYTHON_VERSION), because some of lungsdk's libraries have no build for a newer one."; \
		echo "Install it from python.org, or with 'uv python install $(PYTHON_VERSION)' or 'pyenv install $(PYTHON_VERSION)'."; \
		echo "If it is installed under another name, run: make PYTHON=/path/to/python $(MAKECMDGOALS)"; \
		exit 1; } >&2
	$(PYTHON) -m venv --clear .venv
	touch $@

.venv/lean: pyproject.toml $(LOCK) $(VENV)
	$(BIN)/pip install --constraint $(LOCK) editables hatchling
	$(BIN)/pip install --constraint $(LOCK) --no-build-isolation --editable .
	touch $@

.venv/dev: .venv/lean
	$(BIN)/pip install --no-deps --requirement $(LOCK)
	touch $@

PYTHON ?= python3
BIN := .venv/bin
RTX := tensorrt-rtx-cu12-libs==1.7.1.116 tensorrt-rtx-cu12-bindings==1.7.1.116

ENGINES := $(CURDIR)/build/engines
CMAKE := PATH="$(CURDIR)/$(BIN):$$PATH" cmake
JOBS := --parallel $(shell nproc)

.PHONY: demo test test-slow test-native test-gpu benchmarks

demo: .venv/lean
	$(BIN)/lungsdk demo

test: .venv/dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/pytest

# TensorRT-RTX is a sibling of TensorRT whose builder runs without a GPU.
test-slow: .venv/dev
	if [ "$$(uname -sm)" = "Linux x86_64" ]; then $(BIN)/pip install --only-binary :all: --no-deps $(RTX); fi
	$(BIN)/pytest -m slow

# The C library with both engines, then under the sanitizers, then for ARM under QEMU. Needs what .ci/run installs.
test-native: export QEMU_LD_PREFIX = $(ENGINES)/qemu
test-native: .venv/dev
	.ci/engines
	$(CMAKE) -S . -B build/both -DONNXRUNTIME_ROOT=$(ENGINES)/x86_64
	$(CMAKE) -S . -B build/sanitized -DONNXRUNTIME_ROOT=$(ENGINES)/x86_64 -DLUNGSDK_SANITIZE=ON -DLUNGSDK_STRESS_CALLS=10000
	$(CMAKE) -S . -B build/aarch64 -DONNXRUNTIME_ROOT=$(ENGINES)/aarch64 -DCMAKE_PREFIX_PATH=$(ENGINES)/aarch64/usr \
		-DLUNGSDK_STRESS_CALLS=8 -DLUNGSDK_OPENVINO=OFF --toolchain runtimes/native/cmake/aarch64.cmake
	for each in both sanitized aarch64; do \
		cmake --build build/$$each $(JOBS) && ctest --test-dir build/$$each --output-on-failure || exit; \
	done
	$(BIN)/pytest -m native

# For example: make benchmarks OPTIONS="--data ../data --library build/lib/liblungsdk.so"
benchmarks: $(BIN)/pip
	$(BIN)/pip install --editable ".[benchmarks]"
	$(BIN)/python benchmarks $(OPTIONS)

test-gpu: .venv/dev
	$(BIN)/pip install --editable ".[tensorrt]"
	$(BIN)/pytest -m gpu

$(BIN)/pip:
	$(PYTHON) -m venv .venv

.venv/lean: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --editable .
	touch $@

.venv/dev: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --editable ".[dev]"
	touch $@

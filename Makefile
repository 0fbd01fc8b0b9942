PYTHON ?= python3
BIN := .venv/bin
RTX := tensorrt-rtx-cu12-libs==1.7.1.116 tensorrt-rtx-cu12-bindings==1.7.1.116

.PHONY: demo test test-slow test-gpu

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

PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test test-slow

demo: .venv/lean
	$(BIN)/lungsdk demo

test: .venv/dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/pytest

test-slow: .venv/dev
	$(BIN)/pytest -m slow

$(BIN)/pip:
	$(PYTHON) -m venv .venv

.venv/lean: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --editable .
	touch $@

.venv/dev: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --editable ".[dev]"
	touch $@

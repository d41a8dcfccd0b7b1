PYTHON ?= python3
BIN := .venv/bin
INSTALLED := .venv/.installed

.PHONY: demo test test-system lint benchmark

demo: $(INSTALLED)
	$(BIN)/dante demo

test: $(INSTALLED)
	$(BIN)/pytest -m "not system"

test-system: $(INSTALLED)
	PATH="$$PATH:$(CURDIR)/.tools/bin" $(BIN)/pytest -m system

lint: $(INSTALLED)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

benchmark: $(INSTALLED)
	$(BIN)/python benchmarks/speed.py

$(INSTALLED): pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --constraint constraints.txt --editable ".[dev]"
	touch $@

# Each target first sets up whatever it lacks: .venv, then the JARs. A missing Java is named in one line.
BIN := .venv/bin
UV := $(shell command -v uv || echo .tools/bin/uv)
# Trust the system's certificates, as a campus proxy needs.
export UV_SYSTEM_CERTS := 1
INSTALL := $(UV) pip install --quiet --python .venv --compile-bytecode --constraint constraints.txt

.PHONY: setup demo test quick lint benchmark

setup: .venv/.installed
	@$(BIN)/ew setup

demo: setup
	@$(BIN)/ew demo

test: .venv/.installed-for-tests setup
	$(BIN)/pytest

quick: .venv/.installed-for-tests setup
	$(BIN)/pytest -m "not slow"

lint: .venv/.installed-for-tests
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

benchmark: .venv/.installed-for-tests setup
	$(BIN)/python -m benchmarks

.tools/bin/uv:
	python3 -m venv .tools && .tools/bin/pip install --quiet uv

.venv/pyvenv.cfg: | $(UV)
	$(UV) venv --quiet --python 3.11 .venv

.venv/.installed: pyproject.toml constraints.txt | .venv/pyvenv.cfg $(UV)
	$(INSTALL) --editable .
	@touch $@

.venv/.installed-for-tests: .venv/.installed
	$(INSTALL) --editable '.[airflow,dev]'
	@touch $@

# Each target first sets up whatever it lacks: Python and .venv through uv, then the JARs. A missing Java is named in one line.
BIN := .venv/bin
PYTHON := $(shell cat .python-version)
UV := $(shell command -v uv || echo .tools/uv/bin/uv)
# Trust the system's certificates, as a campus proxy needs.
export UV_SYSTEM_CERTS := 1
INSTALL := $(UV) pip install --quiet --python .venv --compile-bytecode --constraint constraints.txt

.PHONY: setup demo test quick lint benchmark

setup: .venv/.installed
	@$(BIN)/ew setup

demo: setup
	@$(BIN)/ew demo

test: .venv/.installed-for-tests setup
	$(BIN)/pytest -n 2

quick: .venv/.installed-for-tests setup
	$(BIN)/pytest -m "not slow"

lint: .venv/.installed-for-tests
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

benchmark: .venv/.installed-for-tests setup
	$(BIN)/python -m benchmarks

.tools/uv/bin/uv:
	@# From another folder, since pyenv's python3 would follow .python-version here and may not have it.
	cd / && python3 -m venv "$(CURDIR)/.tools/uv"
	.tools/uv/bin/pip install --quiet uv

.venv/pyvenv.cfg: .python-version | $(UV)
	@$(UV) venv --quiet --clear --python $(PYTHON) .venv 2>/dev/null || { \
	  echo "ewmodels needs Python $(PYTHON), and uv could not get it. Install it, for example with \`micromamba create -n py -c conda-forge python=$(PYTHON)\`, and put it on the PATH." >&2; \
	  exit 1; }

.venv/.installed: pyproject.toml constraints.txt .venv/pyvenv.cfg | $(UV)
	$(INSTALL) --editable .
	@touch $@

.venv/.installed-for-tests: .venv/.installed
	$(INSTALL) --editable '.[airflow,dev]'
	@touch $@

PYTHON ?= python3
VENV ?= .venv
export ORT_DISABLE_TELEMETRY = 1

.PHONY: conformance test lint

conformance: $(VENV)/.installed
	$(VENV)/bin/pytest --backend=ref -q $(ARGS)

test: $(VENV)/.installed-test
	$(VENV)/bin/pytest -n auto --maxprocesses=8 --dist=loadfile -q -rs $(ARGS)

lint: $(VENV)/.installed-lint
	$(VENV)/bin/ruff check .
	$(VENV)/bin/ruff format --check .
	$(VENV)/bin/mypy
	PYTHONPATH=.typecheck $(VENV)/bin/lint-imports

$(VENV)/.installed: pyproject.toml
	$(PYTHON) -m venv $(VENV)
	$(VENV)/bin/pip install --quiet --editable .
	$(VENV)/bin/python -m compileall -q cases kernels reports runner
	touch $@

$(VENV)/.installed-%: $(VENV)/.installed
	$(VENV)/bin/pip install --quiet --editable '.[$*]'
	touch $@

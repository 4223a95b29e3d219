PYTHON ?= python3
BIN := .venv/bin

.PHONY: run test lint reference

run: .venv/installed
	$(BIN)/wam run -o wam-run

test: .venv/installed-dev
	$(BIN)/pytest -q -n 2 --dist loadfile

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

reference: .venv/installed-dev
	$(BIN)/pdoc -o reference powersim wam wam.swarm wam.srn wam.pnn wam.recordings powersim.models.blocks \
		powersim.models.signals powersim.models.unit powersim.models.inverter powersim.stepping.episodes

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml | $(BIN)/python
	$(BIN)/pip install -q -e .
	touch $@

.venv/installed-dev: pyproject.toml | $(BIN)/python
	$(BIN)/pip install -q -e ".[dev]"
	touch $@

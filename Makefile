PYTHON ?= python3
BIN = .venv/bin

# The tests start the command hundreds of times.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: test lint bench accuracy corpora

test: .venv/installed
	$(BIN)/pytest --numprocesses auto --dist worksteal

lint: .venv/installed
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: .venv/installed corpora
	$(BIN)/python -m benchmarks.speed $(CORPORA)
	$(BIN)/python -m benchmarks.scale $(CORPORA)
	$(BIN)/python -m benchmarks.growth
	$(BIN)/python -m benchmarks.dashboard

accuracy: .venv/installed corpora
	$(BIN)/python -m benchmarks.accuracy $(CORPORA)
	$(BIN)/python -m benchmarks.robustness $(CORPORA)

corpora:
	@test -d "$(CORPORA)" || { echo "Set CORPORA to a folder of corpora: see docs/accuracy.md"; exit 2; }

.venv/installed: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --editable '.[dev]'
	touch $@

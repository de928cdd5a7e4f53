PYTHON ?= python3
BIN := $(CURDIR)/.venv/bin
INSTALLED := .venv/.installed

.PHONY: demo test lint install

demo: $(INSTALLED)
	$(BIN)/cotevo demo

# Three workers on two cores: the UI test, which starts first, mostly waits for Dagster's daemon.
test: lint
	$(BIN)/pytest -q --numprocesses 3 --dist loadfile --no-loadscope-reorder

# mypy and import-linter read the package as the wheel lays it out, with assets/ inside it.
lint: $(INSTALLED)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	rm -rf build/lint && mkdir -p build/lint
	cp -Rp cotevo_dagster pyproject.toml build/lint/
	cp -Rp assets build/lint/cotevo_dagster/assets
	cp -Rp dbt_like_sql build/lint/cotevo_dagster/sql
	cd build/lint && $(BIN)/mypy --cache-dir ../mypy cotevo_dagster
	cd build/lint && $(BIN)/lint-imports --no-cache

install: $(INSTALLED)

$(INSTALLED): pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[dev]'
	touch $@

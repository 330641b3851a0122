# Needs only Python 3.11+ and make. Each target installs what it needs, the first time.

PYTHON ?= python3
BIN := .venv/bin
INSTALLED := .venv/.installed

.PHONY: help install demo test test-fast lint bench chaos fuzz

help:
	@echo 'make demo       run the product on a local cluster with simulated workloads'
	@echo 'make test-fast  run the tests that need no server'
	@echo 'make test       run all tests, on real Kafka, PostgreSQL and Kubernetes servers'
	@echo 'make lint       check style, types, import rules and the JavaScript'
	@echo 'make bench      run the benchmarks'
	@echo 'make chaos      run a workload under random faults and check the record'
	@echo 'make fuzz       feed damaged objects to every engine, for five minutes'
	@echo 'Pass options with ARGS, as in: make demo ARGS=--once'

install: $(INSTALLED)

$(INSTALLED): pyproject.toml constraints.txt
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("runwake needs Python 3.11 or later: name one, as in make PYTHON=python3.12")'
	test -x $(BIN)/pip || $(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --constraint constraints.txt --editable '.[local,dev]'
	@touch $@

demo: install
	$(BIN)/runwake demo $(ARGS)

test-fast: install
	$(BIN)/pytest --numprocesses auto tests/unit $(ARGS)

# More workers than cores, because most of these tests wait for a server.
test: install
	$(BIN)/pytest --numprocesses 4 --dist loadfile --no-loadscope-reorder --share-servers $(ARGS)

lint: install
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/python -m tests.lint_page

bench: install
	$(BIN)/python -m benchmarks $(ARGS)

chaos: install
	$(BIN)/python -m tests.chaos $(ARGS)

fuzz: install
	$(BIN)/python -m tests.fuzz $(ARGS)

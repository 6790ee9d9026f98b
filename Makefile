PYTHON ?= python3
BIN := $(CURDIR)/.venv/bin
export PATH := $(BIN):$(PATH)

.PHONY: demo test test-slow test-spark35 bench docs

demo: .venv/installed
	$(BIN)/crashlake demo demo

test: .venv/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-logo
	$(BIN)/python -m pytest

test-slow: .venv/installed
	$(BIN)/python -m pytest -m slow

# Maven Central has SynapseML for Spark 3.5 only.
test-spark35: .venv-spark35/installed
	PATH="$(CURDIR)/.venv-spark35/bin:$$PATH" .venv-spark35/bin/python -m pytest -m spark35 tests/clusters/test_job.py \
		tests/learning/test_boosters.py tests/injury/test_comparison.py tests/deployment/test_spark35.py

bench: .venv/installed
	@test -n "$(CASE)" || { echo "Name a case, as in: make bench CASE=join"; exit 2; }
	@$(BIN)/python -m tests.benchmarks.$(subst -,_,$(CASE)) $(ARGS)

docs: .venv/installed
	$(BIN)/python -m tests.reference_pages

.venv/installed: pyproject.toml setup.py constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[spark,test,bench]'
	touch $@

.venv-spark35/installed: pyproject.toml setup.py constraints-spark35.txt
	$(PYTHON) -m venv .venv-spark35
	.venv-spark35/bin/pip install --quiet --constraint constraints-spark35.txt --editable '.[synapseml]' \
		pyspark delta-spark pytest hypothesis shap
	touch $@

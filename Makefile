PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
PYTEST := $(BIN)/pytest --numprocesses auto --maxprocesses 8 --dist loadfile
LESSONS := tensors one_hot sentiment loan dichotomizer
STUDIES := cover novikoff teacher_student werfel soudry digits hebbian recurrent learned_oja yin_yang \
	plasticity target_alignment

# Without bytecode, every process would parse JAX and matplotlib again.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: run test test-slow lint docs lessons studies figures bench

run: $(VENV)/has-core
	$(BIN)/functional-nn compare breast-cancer

test: $(VENV)/has-test
	$(PYTEST) -m "not slow"

test-slow: $(VENV)/has-test
	$(PYTEST) -m slow

lint: $(VENV)/has-lint
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

docs: $(VENV)/has-docs
	$(BIN)/sphinx-build --quiet --fail-on-warning --fresh-env --conf-dir docs . build/docs

lessons: $(VENV)/has-core
	for name in $(LESSONS); do $(BIN)/python experiments/lessons/$$name.py || exit 1; done

studies: $(VENV)/has-core
	for name in $(STUDIES); do $(BIN)/python -m experiments.studies.$$name || exit 1; done

figures: $(VENV)/has-core
	$(BIN)/python experiments/figures.py

bench: $(VENV)/has-bench
	$(BIN)/python -m experiments.benchmarks $(ARGS)

$(BIN)/uv:
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install --quiet uv

$(VENV)/has-core: pyproject.toml | $(BIN)/uv
	$(BIN)/uv pip install --quiet --python $(VENV) --editable .
	touch $@

$(VENV)/has-%: pyproject.toml | $(BIN)/uv
	$(BIN)/uv pip install --quiet --python $(VENV) --editable ".[$*]"
	touch $@

# Every target sets up what it needs, in .venv.
PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
ONE_THREAD := OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1
RELEASED := f809244
KERNELS := $(wildcard $(addprefix sklearn_mrf/_kernels/*.,pyx pxd pxi h))

.PHONY: build demo test lint doc bench scale survey accuracy reproduce wheel sanitize clang clean

build: $(VENV)/.built

$(VENV)/.tools: pyproject.toml
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install --quiet "setuptools>=77" "Cython>=3.1" "scipy>=1.13"
	touch $@

$(VENV)/.built: $(VENV)/.tools setup.py $(KERNELS)
	$(BIN)/python setup.py --quiet build_ext --inplace
	$(BIN)/pip install --quiet --no-build-isolation --editable .
	touch $@

.PRECIOUS: $(VENV)/.extra-%
$(VENV)/.extra-%: pyproject.toml | $(VENV)/.built
	$(BIN)/pip install --quiet --no-build-isolation --editable ".[$*]"
	touch $@

demo: build
	$(BIN)/python examples/demo.py

test: build $(VENV)/.extra-test
	$(ONE_THREAD) $(BIN)/python -m pytest --quiet --numprocesses 2 --dist worksteal

lint: build $(VENV)/.extra-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

doc: build $(VENV)/.extra-doc
	$(BIN)/sphinx-build --quiet --fail-on-warning --keep-going doc doc/_build/html

# The benchmarks time some calls under version 0.1.0 too.
$(VENV)/released/.built: | $(VENV)/.tools
	$(PYTHON) -m venv $(VENV)/released
	$(VENV)/released/bin/pip install --quiet "git+file://$(CURDIR)@$(RELEASED)"
	touch $@

bench: build $(VENV)/.extra-bench $(VENV)/released/.built
	$(ONE_THREAD) $(BIN)/python -m benchmarks $(SUITES)

scale: build
	$(BIN)/python -m benchmarks.scale $(CASES)

survey: build
	$(ONE_THREAD) $(BIN)/python -m benchmarks.survey $(CALLS)

accuracy: build
	$(ONE_THREAD) $(BIN)/python -m benchmarks.accuracy $(PARTS)

reproduce: build
	$(BIN)/python -m benchmarks.reproduce

wheel: $(VENV)/.tools
	bash .ci/check-wheel $(abspath $(BIN))/python

sanitize: build $(VENV)/.extra-test
	bash .ci/sanitize $(abspath $(BIN))/python

clang: build $(VENV)/.extra-test
	bash .ci/clang $(abspath $(BIN))/python

clean:
	rm -rf $(VENV) build dist output *.egg-info sklearn_mrf/_kernels/*.so
	rm -rf doc/_build doc/auto_examples doc/generated

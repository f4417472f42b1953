# Every target does its own set-up. They need Python 3.11 or later, and Rust.
PYTHON ?= python3
VENV := .venv
BIN := $(VENV)/bin
INSTALL := $(BIN)/uv pip install --quiet --python $(BIN)/python
SOURCES := Cargo.toml Cargo.lock $(shell find src -name '*.rs')
# Folder that holds airfoil.csv, abalone.csv and wine_quality.csv, for the targets that use them.
DATA ?= data

.PHONY: setup demo test lint bench bench-shift clean

$(BIN)/uv:
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install --quiet uv

$(VENV)/runtime.stamp: pyproject.toml | $(BIN)/uv
	$(INSTALL) -r pyproject.toml maturin
	touch $@

$(VENV)/dev.stamp: $(VENV)/runtime.stamp
	$(INSTALL) -r pyproject.toml --all-extras --group dev
	touch $@

$(VENV)/build.stamp: $(VENV)/runtime.stamp $(SOURCES)
	. $(BIN)/activate && maturin develop --quiet --release --uv
	touch $@

setup: $(VENV)/dev.stamp $(VENV)/build.stamp

demo: $(VENV)/build.stamp
	$(BIN)/python examples/demo.py

test: setup
	cargo test --quiet --features npz
	OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 $(BIN)/pytest --quiet --numprocesses auto

lint: setup
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/stubtest shiftcps._engine._rust --mypy-config-file pyproject.toml
	cargo fmt --check
	PYO3_PYTHON=$(abspath $(BIN)/python) cargo clippy --quiet --all-targets --all-features -- -D warnings

bench: setup
	$(INSTALL) --group bench
	$(BIN)/python -m benchmarks $(SUITES)

bench-shift: setup
	$(BIN)/python benchmarks/learnt_ratio.py \
		$(addprefix --airfoil=,$(wildcard $(DATA)/airfoil.csv)) \
		$(addprefix --abalone=,$(wildcard $(DATA)/abalone.csv)) \
		$(addprefix --wine=,$(wildcard $(DATA)/wine_quality.csv))

clean:
	rm -rf .venv* target dist site python/shiftcps/_engine/*.so

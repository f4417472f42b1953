# Every target does its own set-up. They need Python 3.11 or later, and Rust.
PYTHON ?= python3
VENV := .venv
BIN := $(VENV)/bin
INSTALL := $(BIN)/uv pip install --quiet --python $(BIN)/python
SOURCES := Cargo.toml Cargo.lock $(shell find src -name '*.rs')
# Folder that holds airfoil.csv, abalone.csv and wine_quality.csv, for the targets that use them.
DATA ?= data
NEWEST ?= $(PYTHON)
FUZZ_SECONDS ?= 120
ONE_THREAD := OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1
# zig links against an old glibc. Otherwise pip would take the pure wheel on older systems.
OLD_GLIBC := $(if $(filter Linux,$(shell uname)),--zig --compatibility manylinux2014)

.PHONY: setup demo test lint docs dist test-dist test-spark test-oldest test-newest check-decay clean
.PHONY: test-mlflow test-portable fuzz header
.PHONY: bench bench-oldest bench-newest bench-dask bench-rust
.PHONY: bench-sharpness bench-shift bench-acting bench-conditional bench-cross bench-streams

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
	cargo build --quiet --package shiftcps-c
	SHIFTCPS_BACKEND=rust $(ONE_THREAD) $(BIN)/pytest --quiet --numprocesses auto
	SHIFTCPS_BACKEND=numpy $(ONE_THREAD) $(BIN)/pytest --quiet --numprocesses auto

lint: setup
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/lint-imports --no-cache
	$(BIN)/python tools/private_reach.py python/shiftcps
	$(BIN)/mypy
	$(BIN)/stubtest shiftcps._engine._rust --mypy-config-file pyproject.toml
	cargo fmt --all --check
	PYO3_PYTHON=$(abspath $(BIN)/python) cargo clippy --quiet --workspace --all-targets --all-features -- -D warnings

bench: setup $(if $(SUITES),,bench-rust)
	$(BIN)/python -m benchmarks $(SUITES)

bench-shift: setup
	$(BIN)/python benchmarks/learnt_ratio.py \
		$(addprefix --airfoil=,$(wildcard $(DATA)/airfoil.csv)) \
		$(addprefix --abalone=,$(wildcard $(DATA)/abalone.csv)) \
		$(addprefix --wine=,$(wildcard $(DATA)/wine_quality.csv))

bench-sharpness: setup
	$(BIN)/python -m benchmarks.sharpness $(STUDY)

bench-conditional: setup
	$(BIN)/python tests/conditional_study.py

bench-acting: setup
	$(ONE_THREAD) $(BIN)/python -m benchmarks.acting_study --fresh

bench-cross: setup
	$(ONE_THREAD) PYTHONPATH=examples $(BIN)/python benchmarks/cross_airfoil.py $(DATA)/airfoil.csv

bench-dask: setup
	$(BIN)/python -m benchmarks.cluster

bench-rust: setup
	$(BIN)/python examples/serving.py fit target/model.npz
	cargo run --quiet --release --features npz --example latency -- target/model.npz

docs: setup
	$(INSTALL) --group docs
	$(BIN)/zensical build --strict --clean
	RUSTDOCFLAGS="-D warnings" cargo doc --quiet --no-deps --features npz

dist: $(VENV)/runtime.stamp
	rm -rf dist
	$(INSTALL) --group dist
	. $(BIN)/activate && maturin build --quiet --release --sdist --out dist $(OLD_GLIBC)
	$(BIN)/hatchling build --target wheel --directory dist

# Installs each distribution in a new environment, and runs the README's example there.
test-dist: dist $(VENV)/dev.stamp
	$(BIN)/pytest --quiet tests/installs.py

# Runs the Spark recipe on a local Spark, which needs Java 17 or later.
test-spark: setup
	$(INSTALL) pyspark
	PYSPARK_PYTHON=$(abspath $(BIN)/python) $(BIN)/pytest --quiet tests/test_recipes.py -k spark

test-mlflow: setup
	$(BIN)/uv venv --quiet --clear --python $(BIN)/python .venv-mlflow
	$(BIN)/uv pip install --quiet --python .venv-mlflow -r pyproject.toml --group mlflow
	MLFLOW_DISABLE_TELEMETRY=true PYTHONPATH=python .venv-mlflow/bin/pytest --quiet --noconftest \
		tests/serving/mlflow_recipes.py

# Exports under the oldest scikit-learn, and serves beside the newest and with NumPy alone.
test-portable: setup
	$(BIN)/uv venv --quiet --clear --python $(BIN)/python .venv-portable
	$(BIN)/uv pip install --quiet --python .venv-portable -r pyproject.toml pandas scikit-learn==1.6.0
	PYTHONPATH=python .venv-portable/bin/python tests/fixtures/write_models.py target
	$(BIN)/python tests/fixtures/check_models.py target
	echo numpy | $(BIN)/uv pip sync --quiet --python .venv-portable -
	PYTHONPATH=python .venv-portable/bin/python tests/fixtures/check_models.py target

fuzz:
	cargo install --quiet --locked cargo-fuzz --root target/tools
	PATH="$(abspath target/tools/bin):$$PATH" cargo +nightly fuzz run load -- \
		-max_total_time=$(FUZZ_SECONDS) -len_control=0 -max_len=64 -timeout=5 -malloc_limit_mb=256

header:
	cargo install --quiet --locked cbindgen --root target/tools
	target/tools/bin/cbindgen --quiet capi --output capi/include/shiftcps.h

# The wheel beside the oldest dependencies that we declare. Newer pyarrow needs NumPy 2.
.venv-oldest: dist
	$(BIN)/uv venv --quiet --clear --python $(BIN)/python $@
	$(BIN)/uv pip compile --quiet pyproject.toml --all-extras --no-deps --resolution lowest-direct \
		--python $@ --output-file $@/pins.txt
	$(BIN)/uv pip install --quiet --python $@ dist/*abi3*.whl -r pyproject.toml --all-extras --group test \
		--constraint $@/pins.txt 'pyarrow<21'

# The wheel beside the newest dependencies, on the interpreter NEWEST.
.venv-newest: dist
	$(BIN)/uv venv --quiet --clear --python $(NEWEST) $@
	$(BIN)/uv pip install --quiet --python $@ dist/*abi3*.whl -r pyproject.toml --all-extras --group test

test-oldest test-newest: test-%: .venv-%
	$(ONE_THREAD) $</bin/pytest --quiet --numprocesses auto tests

bench-oldest bench-newest: bench-%: .venv-%
	$</bin/python -m benchmarks $(SUITES)

bench-streams: setup
	$(BIN)/python benchmarks/drift_study.py

check-decay: setup
	$(BIN)/python benchmarks/long_decay.py

clean:
	rm -rf .venv* target dist site python/shiftcps/_engine/*.so

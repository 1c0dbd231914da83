BIN := .venv/bin
PYTHON_VERSION := $(shell cat .python-version)
INSTALL = scripts/uv pip install --quiet --compile-bytecode --python $(@D)/bin/python
PIN := scripts/uv pip compile --quiet --universal --python-version $(PYTHON_VERSION) --no-header --no-annotate
export DAGSTER_DISABLE_TELEMETRY := 1
# Some containers set this, and then each of the tests' many processes would compile the package again.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo ui test lint test-slow test-browser test-cluster test-local-model test-provider bench pins

demo: .venv/.installed
	$(BIN)/pairwise demo

ui: .venv/.installed
	$(BIN)/pairwise ui

# Four workers are quicker even on two cores, since many tests wait for the disk or another process.
test: .venv/.installed-dev
	$(BIN)/pytest --numprocesses 4 --dist worksteal -m 'not (slow or browser or cluster or local_model)'

# The real daemon, the longest examples and scenarios, and each recovery case on its second and third provider.
test-slow: .venv/.installed-dev
	$(BIN)/pytest --numprocesses 2 --dist worksteal -m slow

lint: .venv/.installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

# Needs chromium on PATH.
test-browser: .venv/.installed-dev
	$(BIN)/pytest -m browser

# Needs PostgreSQL, redis-server and SeaweedFS's weed. It starts and stops them itself.
test-cluster: .venv-cluster/.installed
	.venv-cluster/bin/python -m tests.cluster

# Needs llama-server on PATH, and downloads a small model, unless LOCAL_MODEL_URL names a running server.
test-local-model: .venv/.installed-dev $(if $(LOCAL_MODEL_URL),,.venv-model/model.gguf)
	$(BIN)/pytest -m local_model -s

# Spends a few cents at each provider whose key is set. MODELS="..." tries other models.
test-provider: .venv/.installed-dev
	$(BIN)/python -m tests.hosted $(MODELS)

bench: .venv/.installed-dev .venv-peers/.installed
	$(BIN)/python -m benchmarks $(ONLY)

# Dagster gets a ceiling in place of a pin, since its Celery and PostgreSQL packages can need an older release.
pins:
	$(PIN) --all-extras pyproject.toml | grep -v '^dagster' > constraints.txt
	$(PIN) pyproject.toml | sed -n 's/^dagster==/dagster<=/p' >> constraints.txt
	$(PIN) benchmarks/peers.in > benchmarks/peers.txt

# An environment is made afresh if it is from before .python-version, and so may have another Python.
.venv/.made .venv-cluster/.made .venv-peers/.made .venv-model/.made: .python-version
	@scripts/uv --version
	@scripts/uv venv --quiet --clear --seed --python $(PYTHON_VERSION) $(@D) || { \
		echo "Python $(PYTHON_VERSION) is missing and uv could not fetch it: install it and try again." >&2; exit 1; }
	@touch $@

.venv/.installed: .venv/.made pyproject.toml constraints.txt
	$(INSTALL) --constraint constraints.txt --editable .
	@touch $@

# SciPy's stubs, which only mypy reads, would otherwise hold NumPy back by a release.
.venv/.installed-dev: .venv/.made pyproject.toml constraints.txt
	$(INSTALL) --constraint constraints.txt --editable '.[dev]'
	$(INSTALL) --no-deps scipy-stubs==1.18.1.1
	@touch $@

.venv-cluster/.installed: .venv-cluster/.made pyproject.toml constraints.txt
	$(INSTALL) --constraint constraints.txt --editable '.[dev,cluster]'
	@touch $@

# The peers pin their own versions of NumPy and pandas, so they get their own environment.
.venv-peers/.installed: .venv-peers/.made benchmarks/peers.txt
	$(INSTALL) --requirement benchmarks/peers.txt
	@touch $@

.venv-model/model.gguf: .venv-model/.made
	$(INSTALL) gguf==0.19.0 huggingface_hub==2.9.0 safetensors==0.8.0
	.venv-model/bin/python tests/local_model/convert.py $@

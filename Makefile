PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --quiet --constraint constraints.txt
export DAGSTER_DISABLE_TELEMETRY := 1

.PHONY: demo ui test lint test-browser test-cluster test-local-model test-provider bench pins

demo: .venv/.installed
	$(BIN)/pairwise demo

ui: .venv/.installed
	$(BIN)/pairwise ui

# Four workers are quicker even on two cores, since many tests wait for the disk or another process.
test: .venv/.installed-dev
	$(BIN)/pytest --numprocesses 4 --dist worksteal

lint: .venv/.installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

# Needs chromium on PATH.
test-browser: .venv/.installed-dev
	$(BIN)/pytest -m browser

# Needs PostgreSQL, redis-server and SeaweedFS's weed. It starts and stops them itself.
test-cluster: .venv/.installed-dev .venv/.installed-cluster
	$(BIN)/python -m tests.cluster

# Needs llama-server on PATH, and downloads a small model, unless LOCAL_MODEL_URL names a running server.
test-local-model: .venv/.installed-dev $(if $(LOCAL_MODEL_URL),,.venv-model/model.gguf)
	$(BIN)/pytest -m local_model -s

# Spends a few cents at each provider whose key is set. MODELS="..." tries other models.
test-provider: .venv/.installed-dev
	$(BIN)/python -m tests.hosted $(MODELS)

bench: .venv/.installed-dev .venv-peers/.installed
	$(BIN)/python -m benchmarks $(ONLY)

pins:
	uv pip compile --universal --python-version 3.11 --all-extras --no-header --no-annotate --upgrade \
		pyproject.toml --output-file constraints.txt

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/.installed: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) --editable .
	touch $@

.venv/.installed-%: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) --editable '.[$*]'
	touch $@

# The peers pin their own versions of NumPy and pandas, so they get their own environment.
.venv-peers/.installed: benchmarks/peers.txt
	$(PYTHON) -m venv .venv-peers
	.venv-peers/bin/python -m pip install --quiet --requirement benchmarks/peers.txt
	touch $@

.venv-model/model.gguf:
	$(PYTHON) -m venv .venv-model
	.venv-model/bin/python -m pip install --quiet gguf==0.19.0 huggingface_hub==2.9.0 safetensors==0.8.0
	.venv-model/bin/python tests/local_model/convert.py $@

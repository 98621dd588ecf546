PYTHON ?= python$(shell cat .python-version)
BIN := .venv/bin
INSTALL := $(BIN)/uv pip install --quiet --python $(BIN)/python
# Any of gpu, train and tiatoolbox, with commas. By default gpu, where there is an NVIDIA driver.
EXTRAS ?= $(if $(shell command -v nvidia-smi),gpu)
EDITABLE := $(INSTALL) --compile-bytecode --editable
PINS := envs/requirements.txt
# tiatoolbox asks for older versions of most libraries than those that are pinned.
CONSTRAINT := $(if $(findstring tiatoolbox,$(EXTRAS)),,--constraint $(PINS))

.PHONY: install develop demo test lint peers pins scverse

$(BIN)/uv:
	test -x $(BIN)/python || $(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet uv

install: $(BIN)/uv
	$(EDITABLE) ".$(if $(EXTRAS),[$(EXTRAS)])" $(CONSTRAINT)
	$(BIN)/python -m compileall -q ostrich

develop: $(BIN)/uv
	$(EDITABLE) ".[dev,train]" --constraint $(PINS)
	$(EDITABLE) ".[tiatoolbox]" --override $(PINS)
	$(BIN)/python -m compileall -q ostrich

demo: install
	$(BIN)/python -m ostrich.demo demo/slides/drawn.svs
	$(BIN)/snakemake --cores all --config slides=demo/slides results=demo/results

test: develop
	$(BIN)/python -m pytest --numprocesses 2 --dist loadfile

lint: develop
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

# One test takes the results through these. Their pins differ from ours, so they live apart.
# squidpy 1.8 cannot import scanpy 1.13.
scverse: $(BIN)/uv
	$(BIN)/uv venv --quiet --allow-existing --python $(BIN)/python .venv/scverse
	$(BIN)/uv pip install --quiet --python .venv/scverse/bin/python squidpy 'scanpy<1.13'

# The benchmark needs only InstanSeg's network, and none of what that package depends on.
peers: develop
	$(INSTALL) --no-deps instanseg-torch==0.1.2 einops

pins: $(BIN)/uv
	$(BIN)/uv pip compile --quiet --upgrade --universal --extra dev --extra train --no-annotate \
		--custom-compile-command "make pins" --output-file $(PINS) pyproject.toml

PYTHON ?= python3
BIN := .venv/bin
# Wheels only, so that nothing is built from source.
INSTALL := $(if $(shell command -v uv),uv pip install --python $(BIN)/python,$(BIN)/python -m pip install) --only-binary :all:

.PHONY: help install demo test lint bench gpu-check reproduce-table1

help: ## List these targets
	@awk -F ':.*## ' '/^[a-z0-9-]+:.*## / {printf "make %-17s %s\n", $$1, $$2}' Makefile

install: .venv/.installed-extras ## Make .venv and install mutoscope into it, with hub models and ONNX

.venv/pyvenv.cfg:
	$(PYTHON) -m venv .venv

.venv/.installed: pyproject.toml | .venv/pyvenv.cfg
	$(INSTALL) --editable .
	@touch $@

.venv/.installed-extras: pyproject.toml | .venv/pyvenv.cfg
	$(INSTALL) --editable '.[hub,onnx]'
	@touch $@ .venv/.installed

# With bytecode, as pip does it: where Python may not write any, each process that a test starts would compile torch.
.venv/.installed-dev: pyproject.toml | .venv/pyvenv.cfg
	UV_COMPILE_BYTECODE=1 $(INSTALL) --editable '.[dev]'
	@touch $@ .venv/.installed .venv/.installed-extras

demo: .venv/.installed ## Train svgan/laptop for four minutes and write a GIF; DATA=folder uses your videos
	@$(BIN)/mutoscope fit -c svgan/laptop --trainer.max_time 00:00:04:00 $(if $(DATA),--data.root "$$DATA")

test: .venv/.installed-dev ## Run the tests
	OMP_NUM_THREADS=1 $(BIN)/python -m pytest --numprocesses auto --maxprocesses 4 --dist loadfile

lint: .venv/.installed-dev ## Run ruff, mypy and import-linter
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: .venv/.installed-dev ## Time mutoscope beside the plain baseline; ARGS=--help lists the options
	$(BIN)/python -m benchmarks speed $(ARGS)

gpu-check: .venv/.installed-dev ## Check and time all that runs on a GPU, and print a table for a report
	$(BIN)/python -m benchmarks gpu $(ARGS)

reproduce-table1: .venv/.installed ## Table 1 of both papers, on the datasets under DATA; QUICK=1 runs it small
	@$(BIN)/mutoscope reproduce svgan-table1 geometry-table1 $(if $(DATA),--data "$$DATA") \
		$(if $(filter-out 0 no false,$(QUICK)),--quick) $(ARGS)

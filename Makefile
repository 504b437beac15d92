# Every target sets up what it needs, in .venv.

PYTHON ?= $(firstword $(foreach name,python3 python3.14 python3.13 python3.12 python3.11,$(shell \
	$(name) -c 'import sys; sys.version_info >= (3, 11) and print(sys.executable)' 2>/dev/null)))
VENV ?= .venv
BIN := $(VENV)/bin
PIP := $(BIN)/python -m pip install --quiet --disable-pip-version-check

# make eval-fs MODEL=anthropic/NAME SANDBOX=docker ARGS="--samples 5"
RUN = $(BIN)/rulekeep run $(if $(MODEL),--model '$(MODEL)') $(if $(SANDBOX),--sandbox '$(SANDBOX)') $(ARGS)

# After `make image`, containers use that image, with no pull.
ifeq ($(SANDBOX),docker)
export RULEKEEP_IMAGE ?= $(shell docker images --format '{{.Repository}}:{{.Tag}}' rulekeep-sandbox:local 2>/dev/null)
endif

.PHONY: help install eval-fs eval-symbolic eval-latent compare-scaffolds test lint image bench clean

help: ## List the targets
	@sed -n 's/^\([a-z-]*\):.*## /\1:/p' Makefile | awk -F: '{printf "make %-18s %s\n", $$1, $$2}'

install: $(VENV)/with-core ## Install rulekeep into .venv

eval-fs: install ## Run the file-system suite: the built-in solver, or MODEL=provider/name
	@$(RUN) $(if $(MODEL),fs-small,fs)

eval-symbolic: install ## Run the quick numeric, string and set suite
	@$(RUN) symbolic-quick

eval-latent: install ## Run the quick latent-association suite
	@$(RUN) latent-quick

compare-scaffolds: OUT := runs/scaffolds-$(shell date +%Y%m%d-%H%M%S)
compare-scaffolds: install ## Run the memory scaffolds on the same episodes, and compare them
	@$(RUN) scaffolds --out '$(OUT)'
	@$(BIN)/rulekeep compare '$(OUT)'

# Many tests start a process, and each would compile the package again if bytecode were not kept.
test: $(VENV)/with-test ## Run the tests; those that need Docker, a browser or weights are skipped
	PYTHONDONTWRITEBYTECODE= $(BIN)/pytest -q -n auto --dist worksteal $(ARGS)

lint: $(VENV)/with-lint ## Run ruff, strict mypy and the import contracts
	$(BIN)/ruff check
	$(BIN)/ruff format --check --quiet
	$(BIN)/mypy
	$(BIN)/lint-imports

image: ## Build a sandbox image without a registry
	sandbox/container/build-image.sh

bench: $(VENV)/with-inspect ## Measure the harness beside Inspect
	$(BIN)/python benchmarks/beside_inspect.py $(ARGS)

clean: ## Remove .venv and build products; runs/ stays
	rm -rf $(VENV) build dist src/*.egg-info

$(BIN)/python:
	@test -n '$(PYTHON)' || { echo 'rulekeep needs Python 3.11 or newer. Try: make PYTHON=/path/to/python'; exit 2; }
	'$(PYTHON)' -m venv $(VENV)

# with-NAME marks that the extra NAME is installed.
$(VENV)/with-%: pyproject.toml constraints.txt | $(BIN)/python
	@echo 'Installing rulekeep$(if $(filter-out core,$*), with the $* extra) into $(VENV) ...'
	@$(PIP) --constraint constraints.txt --editable '.$(if $(filter-out core,$*),[$*])'
	@touch $@ $(VENV)/with-core

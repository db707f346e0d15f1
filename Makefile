# Every target first installs what it needs into .venv. `make help` lists them.

VENV ?= .venv
PYTHON3 ?= python3
PYTHON := $(VENV)/bin/python
EARWITNESS := $(PYTHON) -m earwitness

DEVICE_ENV := $(VENV)/.installed-device
TRAIN_ENV := $(VENV)/.installed-train
TEST_ENV := $(VENV)/.installed-test

comma := ,
INSTALL = $(PYTHON) -m pip install --quiet --disable-pip-version-check --editable
TRAIN_EXTRAS = train$(if $(shell nvidia-smi --list-gpus 2>/dev/null | grep '^GPU'),$(comma)cuda)
TEST_EXTRAS = test,lint,mqtt,metrics,zeroconf,jax,compare

.DEFAULT_GOAL := help
.DELETE_ON_ERROR:
.PHONY: help setup demo test lint bench

help: ## List the targets
	@sed -n 's/^\([a-z0-9-]*\):.*## /\1\t/p' $(MAKEFILE_LIST) | expand -t 24

setup: $(DEVICE_ENV) ## Install the device's software into .venv

demo: $(DEVICE_ENV) ## Stream genuine and attacked commands through the daemon
	@$(PYTHON) -m earwitness.demo

test: $(TEST_ENV) ## Run the tests
	$(PYTHON) -m pytest

lint: $(TEST_ENV) ## Check style and types
	$(PYTHON) -m ruff check .
	$(PYTHON) -m ruff format --check .
	$(PYTHON) -m mypy

bench: $(DEVICE_ENV) ## Measure speed and memory on this board
	@$(EARWITNESS) bench

# An environment that is already there is kept, with whatever else it holds.
$(PYTHON):
	$(PYTHON3) -m venv $(VENV)

$(DEVICE_ENV): setup.cfg | $(PYTHON)
	@$(PYTHON) -m pip --version >/dev/null 2>&1 || $(PYTHON) -m ensurepip
	$(INSTALL) .
	@touch $@

$(TRAIN_ENV): $(DEVICE_ENV)
	$(INSTALL) '.[$(TRAIN_EXTRAS)]'
	@touch $@

# PyAudio is built from source. Where it can't be, its test skips.
$(TEST_ENV): $(TRAIN_ENV)
	$(INSTALL) '.[$(TEST_EXTRAS)]'
	$(if $(wildcard /usr/include/portaudio.h),-$(INSTALL) '.[pyaudio]')
	@touch $@

include $(sort $(wildcard make/*.mk))

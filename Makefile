# Every target first installs what it needs into .venv. `make help` lists them.

VENV ?= .venv
PYTHON3 ?= python3
PYTHON := $(VENV)/bin/python
EARWITNESS := $(PYTHON) -m earwitness

DEVICE_ENV := $(VENV)/.installed-device
TRAIN_ENV := $(VENV)/.installed-train
TEST_ENV := $(VENV)/.installed-test

COMMA := ,
INSTALL = $(PYTHON) -m pip install --quiet --disable-pip-version-check --editable
TRAIN_EXTRAS = train,compare$(if $(shell nvidia-smi --list-gpus 2>/dev/null | grep '^GPU'),$(COMMA)cuda)
TEST_EXTRAS = test,lint,mqtt,metrics,zeroconf,home-assistant,jax

# Each of these variables becomes the option of the same name. docs/training.md describes them.
VARIABLES = CORPUS DATA RUN BUNDLE STAGE SHARD PRESET START WIDTH MODEL REHEARSAL STEPS BATCH_S SYNTHETIC \
	ATTACKS ATTACK_STEPS LISTENER TRANSCRIBED
option = $(if $($1),--$(shell echo $1 | tr A-Z_ a-z-)='$(subst ','\'',$($1))')
PIPELINE = $(PYTHON) -m earwitness_training $@ $(foreach name,$(VARIABLES),$(call option,$(name)))

.DEFAULT_GOAL := help
.DELETE_ON_ERROR:
.PHONY: help setup demo test lint bench lab train detectors paper aarch64

help: ## List the targets
	@sed -n 's/^\([a-z0-9-]*\):.*## /\1\t/p' $(MAKEFILE_LIST) | expand -t 24

setup: $(DEVICE_ENV) ## Install the device's software into .venv, and get Whisper's weights
	@$(EARWITNESS) setup

demo: setup ## Stream genuine and attacked commands through the daemon
	@$(PYTHON) -m earwitness.demo

test: $(TEST_ENV) setup ## Run the tests
	$(PYTHON) -m pytest

lint: $(TEST_ENV) ## Check style and types
	$(PYTHON) -m ruff check .
	$(PYTHON) -m ruff format --check .
	$(PYTHON) -m mypy

bench: $(DEVICE_ENV) ## Measure speed and memory on this board
	@$(EARWITNESS) bench

lab: $(TRAIN_ENV) ## Install .venv/bin/earwitness-lab, for attacks, studies and training

train: $(TRAIN_ENV) ## From CORPUS=folder, or synthetic speech, to a bundle and a report
	@$(PIPELINE)

detectors: $(TRAIN_ENV) ## Refit the detectors of BUNDLE=folder to the clips and attacks in DATA=folder
	@$(PIPELINE)

paper: $(TRAIN_ENV) ## Repeat the paper's experiment on CORPUS=folder or DATA=folder
	@$(PIPELINE)

aarch64: setup ## Compare the examples' verdicts with an emulated Raspberry Pi 4 core's
	@firmware_configs/emulation/aarch64.sh $(PYTHON) $(or $(AARCH64),build/aarch64)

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

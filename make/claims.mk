# Whisper needs PyTorch, so it gets an environment of its own.

WHISPER_ENV ?= build/whisper
WHISPER_CACHE ?= build/whisper-transcripts
CLAIM_OPTIONS = $(or $(subst :, ,$(DATA)),$(error give DATA=folder)) $(if $(MODEL),--model "$(MODEL)")

.PHONY: claims-report claims-whisper

claims-report: $(TRAIN_ENV) ## Measure how true and wrong claims of other recognisers fare; needs DATA=folder
	@OPENBLAS_NUM_THREADS=1 $(PYTHON) -m earwitness_training.evaluation.claims.support $(CLAIM_OPTIONS)

claims-whisper: $(TRAIN_ENV) $(WHISPER_ENV)/.installed ## Measure the Wyoming proxy in front of Whisper; needs DATA=folder
	@$(PYTHON) -m earwitness_training.evaluation.claims.proxy $(CLAIM_OPTIONS) \
		--python "$(WHISPER_ENV)/bin/python" --cache "$(WHISPER_CACHE)"

$(WHISPER_ENV)/.installed:
	$(PYTHON3) -m venv $(WHISPER_ENV)
	$(WHISPER_ENV)/bin/python -m pip install --quiet --disable-pip-version-check torch==2.13.0 transformers wyoming
	@touch $@

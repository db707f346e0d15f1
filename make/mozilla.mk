# Mozilla's and Coqui's own clients stop at Python 3.9, so they get an environment of their own.

PYTHON39 ?= python3.9
MOZILLA_CLIENTS := build/mozilla-clients

.PHONY: mozilla-check mozilla-speed

mozilla-check: $(MOZILLA_CLIENTS)/.installed $(TRAIN_ENV) ## Compare transcripts with Mozilla's own client (needs Python 3.9)
	$(PYTHON) -m earwitness_training.recognisers.mozilla check $(MOZILLA_CLIENTS)/bin/python \
		$(if $(MODEL),--model "$(MODEL)") $(if $(CLIPS),--clips "$(CLIPS)")

mozilla-speed: $(DEVICE_ENV) ## Measure time and memory of a Mozilla file at each LiteRT setting
	@$(PYTHON) -m earwitness_training.evaluation.mozilla.speed $(if $(MODEL),"$(MODEL)")

$(MOZILLA_CLIENTS)/.installed:
	@"$(PYTHON39)" -c 'import sys; sys.exit(sys.version_info[:2] != (3, 9))' 2>/dev/null || { \
		echo "$(PYTHON39) is not Python 3.9. Get one from pyenv, uv or conda-forge, and set PYTHON39=its/path" >&2; \
		exit 2; }
	"$(PYTHON39)" -m venv --clear $(MOZILLA_CLIENTS)
	$(MOZILLA_CLIENTS)/bin/python -m pip install --quiet --disable-pip-version-check \
		deepspeech-tflite==0.9.3 stt==1.4.0 'numpy<2'
	@touch $@

.PHONY: baselines

baselines: $(TRAIN_ENV) ## Compare published detectors with ours; DATA=folder:folder, OPTIONS="--help"
	$(if $(DATA)$(OPTIONS),,$(error give DATA=folder:folder; see docs/baselines.md))
	@TF_CPP_MIN_LOG_LEVEL=3 $(PYTHON) -m earwitness_training.evaluation.baselines $(subst :, ,$(DATA)) $(OPTIONS)

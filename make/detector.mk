# The default detector and the attacks on it. DATA is one or more data folders, with colons between.

DETECTOR_DATA = $(or $(subst :, ,$(DATA)),$(error give DATA=folder))

.PHONY: detector-report white-box attacker-report listener examples

detector-report: $(TRAIN_ENV) ## Cross-validate the detectors on DATA=folder
	@$(PYTHON) -m earwitness_training.evaluation.detector $(DETECTOR_DATA)

white-box: $(TRAIN_ENV) ## Attack the whole gate with the carriers in DATA=folder, into OUT=folder
	@$(PYTHON) -m earwitness_training.attacks "$(or $(OUT),runs/white-box)" $(DETECTOR_DATA) $(OPTIONS)

attacker-report: $(TRAIN_ENV) ## Replay the attacks in DATA=folder against each gate
	@$(PYTHON) -m earwitness_training.evaluation.attacker $(DETECTOR_DATA) $(OPTIONS)

listener: $(TRAIN_ENV) ## Train a hardened listener on CORPUS=folder, into OUT=file
	@$(PYTHON) -m earwitness_training.recognisers.hardened "$(or $(CORPUS),$(error give CORPUS=folder))" \
		"$(or $(OUT),hardened.npz)" $(OPTIONS)

examples: $(TRAIN_ENV) ## Synthesise and attack the clips in examples/ again
	@$(PYTHON) -m earwitness_training.attacks.examples examples

# The training pipeline. docs/training.md describes each variable.

pipeline_option = $(if $($1),--$2='$(subst ','\'',$($1))')
PIPELINE_OPTIONS = $(foreach pair, \
	CORPUS:corpus DATA:data RUN:run BUNDLE:bundle STAGE:stage SHARD:shard PRESET:preset START:start \
	WIDTH:width MODEL:model REHEARSAL:rehearsal STEPS:steps BATCH_S:batch-s SYNTHETIC:synthetic ATTACKS:attacks \
	ATTACK_STEPS:attack-steps LISTENER:listener, \
	$(call pipeline_option,$(word 1,$(subst :, ,$(pair))),$(word 2,$(subst :, ,$(pair)))))
PIPELINE = $(PYTHON) -m earwitness_training.pipeline $@ $(PIPELINE_OPTIONS)

.PHONY: train detectors paper error-rates

train: $(TRAIN_ENV) ## From CORPUS=folder, or synthetic speech, to a bundle and a report
	@$(PIPELINE)

detectors: $(TRAIN_ENV) ## Refit the detectors of BUNDLE=folder to the clips and attacks in DATA=folder
	@$(PIPELINE)

paper: $(TRAIN_ENV) ## Repeat the paper's experiment on CORPUS=folder or DATA=folder
	@$(PIPELINE)

error-rates: $(TRAIN_ENV) ## WER and CER on CORPUS=folder, float and int8 side by side
	@$(PIPELINE)

COMPARE_ENV := $(VENV)/.installed-compare
ONE_THREAD := OPENBLAS_NUM_THREADS=1 OMP_NUM_THREADS=1

.PHONY: bench-compare bench-interfaces

bench-compare: $(COMPARE_ENV) ## Time the guard beside Mozilla's DeepSpeech and PocketSphinx
	@$(ONE_THREAD) $(PYTHON) -m earwitness_training.evaluation.speed.compare

bench-interfaces: $(COMPARE_ENV) ## Time each interface on short and long input; DATA=folder for your own speech
	@$(ONE_THREAD) $(PYTHON) -m earwitness_training.evaluation.speed.interfaces $(if $(DATA),--speech '$(DATA)')

$(COMPARE_ENV): $(DEVICE_ENV)
	$(INSTALL) '.[compare,explain]'
	@touch $@

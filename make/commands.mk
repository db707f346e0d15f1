# The figures of docs/commands.md.

COMMANDS = OPENBLAS_NUM_THREADS=1 $(PYTHON) -m earwitness_training.evaluation.commands.
COMMANDS_DATA = "$(or $(DATA),$(error give DATA=folder))"

.PHONY: commands-coffee commands-sphinx commands-false commands-speed commands-familiarity

commands-coffee: $(TRAIN_ENV) ## Measure real coffee orders through the guard; needs DATA=folder
	@$(COMMANDS)coffee $(COMMANDS_DATA) $(if $(COPIES),--copies $(COPIES))

commands-sphinx: $(TEST_ENV) ## Measure the same orders through PocketSphinx; needs DATA=folder
	@$(COMMANDS)coffee $(COMMANDS_DATA) --sphinx --copies $(or $(COPIES),1)

commands-false: $(TRAIN_ENV) ## Count false commands in talk and noise; needs DATA=folder
	@$(COMMANDS)false $(COMMANDS_DATA) $(if $(TALK),--talk "$(TALK)")

commands-speed: $(TRAIN_ENV) ## Time compiling and decoding of small and large grammars; needs DATA=folder
	@$(COMMANDS)speed $(COMMANDS_DATA)

commands-familiarity: $(TRAIN_ENV) ## Count the training text's spellings for the decoder; needs DATA=folder
	@$(PYTHON) -m earwitness_training.recognisers.deep_speech.familiarity $(COMMANDS_DATA)

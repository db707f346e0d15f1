ENDURANCE := PYTHONPATH=tests OPENBLAS_NUM_THREADS=1 $(PYTHON) tests/endurance
AARCH64 ?= build/aarch64

.PHONY: soak listen-microphone listen-hearing aarch64

soak: $(TEST_ENV) ## Feed the daemon ten hours of talk and noise; HOURS=n, TALK=folder of speech
	@$(ENDURANCE)/soak.py $(if $(HOURS),--hours $(HOURS)) $(if $(TALK),--talk "$(TALK)")

listen-microphone: $(TEST_ENV) ## Measure idle CPU, memory and replugging on a private PulseAudio server
	@$(ENDURANCE)/microphone.py

listen-hearing: $(TEST_ENV) ## Measure orders heard in noise, and what retries gain an attacker; needs DATA=folder
	@$(ENDURANCE)/hearing.py "$(or $(DATA),$(error give DATA=folder))"

aarch64: $(DEVICE_ENV) ## Compare the examples' verdicts with an emulated Raspberry Pi 4 core's
	@firmware_configs/emulation/aarch64.sh $(PYTHON) $(AARCH64)

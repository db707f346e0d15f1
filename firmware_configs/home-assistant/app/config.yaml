name: Earwitness
version: "0.1.0"
slug: earwitness
description: Speech-to-text that holds back hidden and adversarial voice commands
arch: [aarch64, amd64]
init: false
discovery: [wyoming]
homeassistant_api: true  # to read the home's names and sentences
services: ["mqtt:want"]
backup_exclude: [cache]
# No port is published: Wyoming has no authentication, and Home Assistant reaches the app without one.
options:
  any_words: false
  risky: []
  harmless: []
schema:
  any_words: bool
  risky: ['match(^\w+\.\w+$)']
  harmless: ['match(^\w+\.\w+$)']
  upstream: 'match(^tcp://.+$)?'

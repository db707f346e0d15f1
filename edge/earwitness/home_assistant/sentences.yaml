# Everyday commands that Home Assistant understands, but leaves out of its short set for grammars.
HassTurnOn:
  - {domains: [light, switch, fan, media_player, input_boolean, climate], sentences: ["(turn|switch) [the] {name} on"]}
  - {domains: [climate], sentences: ["(turn|switch) on [the] {name}"]}
  - {domains: [valve], sentences: ["open [the] {name}"]}
  - {domains: [scene], sentences: ["activate [the] {name} [scene]"]}
  - {domains: [script], sentences: ["run [the] {name} [script]"]}
HassTurnOff:
  - {domains: [light, switch, fan, media_player, input_boolean, climate], sentences: ["(turn|switch) [the] {name} off"]}
  - {domains: [light, switch, fan, media_player, input_boolean], sentences: ["(turn|switch) off [the] {name} in [the] {area}"]}
  - {domains: [climate], sentences: ["(turn|switch) off [the] {name}"]}
  - {domains: [valve], sentences: ["close [the] {name}"]}
HassLightSet:
  - {domains: [light], sentences: ["set [the] {name} to {brightness}%", "set [the] {name} to {color}"]}
HassClimateSetTemperature:
  - {domains: [climate], sentences: ["set [the] {name} [temperature] to {temperature}[ degrees]"]}
  - {sentences: ["set [the] temperature to {temperature}[ degrees]", "set [the] temperature in [the] {area} to {temperature}[ degrees]"]}
HassGetState:
  - {domains: [binary_sensor], sentences: ["is [the] {name} {bs_open_states:state}"]}
HassMediaPause:
  - {domains: [media_player], sentences: ["pause [the] {name}"]}
HassMediaUnpause:
  - {domains: [media_player], sentences: ["resume [the] {name}"]}
HassVacuumStart:
  - {domains: [vacuum], sentences: ["start [the] {name}"]}
HassVacuumReturnToBase:
  - {domains: [vacuum], sentences: ["return [the] {name} [to base]"]}

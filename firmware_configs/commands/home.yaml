# A small house, in Home Assistant's sentence templates. Copy it and put in your own rooms and doors.
# docs/commands.md describes the format. A block marked `confirm` is obeyed only after a spoken challenge.
language: en

skip_words:
  - please
  - can you
  - could you

intents:
  HassTurnOn:
    data:
      - sentences:
          - "<turn> on <lights>"
          - "<turn> <lights> on"
        slots: {domain: light}
      - sentences:
          - "<turn> on [the] {appliance:name}"
          - "<turn> [the] {appliance:name} on"
          - "<turn> on [the] {alarm:name}"
          - "<turn> [the] {alarm:name} on"
  HassTurnOff:
    data:
      - sentences:
          - "<turn> off <lights>"
          - "<turn> <lights> off"
        slots: {domain: light}
      - sentences:
          - "<turn> off [the] {appliance:name}"
          - "<turn> [the] {appliance:name} off"
      - sentences:
          - "<turn> off [the] {alarm:name}"
          - "<turn> [the] {alarm:name} off"
        metadata: {confirm: true}
  HassLightSet:
    data:
      - sentences:
          - "(set|dim) <lights> to {brightness}%"
  HassClimateSetTemperature:
    data:
      - sentences:
          - "set [the] (temperature|thermostat) to {temperature} [degrees]"
  HassStartTimer:
    data:
      - sentences:
          - "(set|start) a timer for {minutes} minute[s]"
  HassCancelTimer:
    data:
      - sentences:
          - "(cancel|stop) the timer"
  Lock:
    data:
      - sentences:
          - "lock [the] {door:name}"
  Unlock:
    data:
      - sentences:
          - "unlock [the] {door:name}"
        metadata: {confirm: true}
  Open:
    data:
      - sentences:
          - "open [the] {cover:name}"
      - sentences:
          - "open [the] {gate:name}"
        metadata: {confirm: true}
  Close:
    data:
      - sentences:
          - "(close|shut) [the] {cover:name}"
          - "(close|shut) [the] {gate:name}"

expansion_rules:
  turn: "(turn|switch)"
  lights: "([the] {area} light[s]|the light[s] [in the {area}])"

lists:
  area:
    values: [kitchen, living room, dining room, bedroom, bathroom, hallway, office, garage]
  appliance:
    values:
      - fan
      - heating
      - radio
      - coffee machine
      - in: "(TV|television)"
        out: TV
  alarm:
    values: [alarm]
  door:
    values: [front door, back door]
  cover:
    values: [blinds, curtains]
  gate:
    values: [garage door]
  brightness:
    range: {from: 10, to: 100, step: 10}
  temperature:
    range: {from: 10, to: 30}
  minutes:
    range: {from: 1, to: 60}

language: en
skip_words: [please]
intents:
  Switch:
    data:
      - sentences:
          - "<turn> ({state};[the] {device:name})"
        slots: {room: study}
  Dim:
    data:
      - sentences:
          - "dim the light[s] to {level}%"
expansion_rules:
  turn: "(turn|switch)"
lists:
  state:
    values: [on, off]
  device:
    values:
      - Café lamp
      - {in: "(TV|television)", out: media_player.tv}
  level:
    range: {from: 0, to: 100, step: 5}

language: en
settings: {ignore_whitespace: false}
responses: {errors: {no_intent: Sorry}}
intents:
  Start:
    data:
      - sentences: ["start [the] {name}"]
        requires_context: {domain: vacuum}
        response: started
        metadata: {note: ignored}
  Pause:
    data:
      - sentences: ["pause [the] {name}"]
        excludes_context: {domain: vacuum}
  Mute:
    data:
      - sentences: ["mute [the] {name}"]
        name_domains: [media_player]
        inferred_domain: media_player
  Heat:
    data:
      - sentences: ["<raise> to {degrees} [in the {@room}]"]
        expansion_rules: {raise: "(heat|warm) up"}
        lists: {room: {values: [attic, cellar]}}
  Skip:
    data:
      - sentences: ["skip {1..10:count} (tracks|songs)"]
        required_keywords: [tracks]
  Volume:
    data:
      - sentences: ["volume down by {step}", "volume {0..100,25:level}"]
lists:
  name:
    values:
      - {in: robot, out: vacuum.robot, context: {domain: vacuum}}
      - {in: speaker, out: media_player.hall, context: {domain: media_player}}
  degrees:
    range: {from: 18, to: 22, fractions: halves}
  step:
    range: {from: 1, to: 5, multiplier: -1}

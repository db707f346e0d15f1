configuration:
  any_words:
    name: Any words
    description: >-
      Transcribe whatever is said, and not only your home's commands. Earwitness then can't tell which words
      are risky, so first stop exposing locks, doors, gates and valves to Assist.
  risky:
    name: Risky entities
    description: More entities that a voice alone must not work, such as switch.gate_relay.
  harmless:
    name: Harmless entities
    description: Entities, scenes and automations that a voice alone may work, though they look risky.
  upstream:
    name: Another recogniser
    description: A Wyoming service that transcribes in place of the built-in one, such as tcp://core-whisper:10300.

blueprint:
  name: "Earwitness: a risky action behind a spoken challenge"
  description: >-
    The satellite reads out five random digits, and acts only if you say them back. A recording, or a
    command hidden in a song, can't know them. Anyone who is there and hears them can.
    Don't expose the lock or door itself to Assist, or other words may open it without the challenge.
  domain: automation
  homeassistant:
    min_version: 2025.7.0
  input:
    sentences:
      name: Sentences
      description: What you say to ask for it, without punctuation.
      default:
        - "[please] unlock [the] front door [please]"
      selector:
        text:
          multiple: true
    risky_actions:
      name: Actions
      description: What happens after the right answer.
      selector:
        action:

# A request during the wait that follows a wrong answer is told so. Otherwise Assist would say "Done".
mode: parallel

triggers:
  - trigger: conversation
    id: spoken
    command: !input sentences
  # With a grammar, Earwitness sends this in place of the sentence. While this automation is off, the
  # sentence might open the door unasked, but these words do nothing.
  - trigger: conversation
    command: "earwitness challenge {request}"

conditions:
  - "{{ trigger.id == 'spoken' or trigger.slots.request == (this.entity_id | sha256)[:8] }}"

actions:
  - variables:
      satellite: >-
        {{ trigger.satellite_id | default(none)
           or (device_entities(trigger.device_id) if trigger.device_id else [])
              | select('match', 'assist_satellite[.]') | first | default('') }}
      asked_lately: >-
        {{ now() - as_datetime(this.attributes.last_triggered or 0) < timedelta(minutes=10) }}
      # Five different digits make 15,120 answers, with no "double four" and no "oh".
      digits: "{{ (range(1, 10) | list | shuffle)[:5] }}"

  - if: "{{ not satellite }}"
    then:
      - set_conversation_response: Ask for that at a voice satellite.
      - stop: There is nobody to ask
  - if: "{{ this.attributes.current > 0 }}"
    then:
      - set_conversation_response: That is locked for now, after wrong answers.
      - stop: Another challenge is under way, or has failed

  - action: assist_satellite.ask_question
    data:
      entity_id: "{{ satellite }}"
      question: "To confirm, say: {{ digits | join(', ') }}."
    response_variable: answer
    continue_on_error: true  # silence and a blocked answer are errors, and must count as wrong

  # Digits may come as words or as figures. Any other word spoils the answer, so the question is never one.
  - if: >-
      {% set heard = namespace(text=(answer.sentence if answer is defined and answer else '') | lower) %}
      {% for word in ['one|won', 'two|too?', 'three', 'four|for', 'five', 'six', 'seven', 'eight|ate', 'nine'] %}
        {% set heard.text = heard.text | regex_replace('\\b(' ~ word ~ ')\\b', loop.index | string) %}
      {% endfor %}
      {{ heard.text | regex_replace('[\\s,.!?-]', '') == digits | join }}
    then: !input risky_actions
    else:
      - action: persistent_notification.create
        data:
          notification_id: "earwitness_{{ this.entity_id }}"
          title: A spoken challenge failed
          message: "{{ this.attributes.friendly_name }}: no right answer at {{ satellite }}, at {{ now().strftime('%H:%M') }}."
      - action: assist_satellite.announce
        target:
          entity_id: "{{ satellite }}"
        data:
          message: That wasn't it.
        continue_on_error: true
      # The owner may try again at once, but a recording on a loop gets two tries in ten minutes.
      - delay:
          minutes: "{{ 10 if asked_lately else 0 }}"

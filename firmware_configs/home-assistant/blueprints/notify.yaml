blueprint:
  name: "Earwitness: tell me of a blocked attack"
  description: >-
    A blocked attack looks like silence at the satellite. This puts it in Home Assistant's notifications,
    and sends it to your phone if you choose one. Earwitness must be connected to your MQTT broker.
  domain: automation
  homeassistant:
    min_version: 2025.7.0
  input:
    blocked:
      name: Blocked attack
      description: The event entity of your Earwitness device.
      selector:
        entity:
          filter:
            domain: event
            integration: mqtt
    more_actions:
      name: More actions
      description: Such as a notification to your phone. They can use `{{ message }}`.
      default: []
      selector:
        action:

mode: queued

triggers:
  - trigger: state
    entity_id: !input blocked
    not_to: [unknown, unavailable]

# The state is the time of the last attack, and comes back whenever Earwitness or Home Assistant restarts.
conditions:
  - "{{ (now() - as_datetime(trigger.to_state.state)).total_seconds() < 5 }}"

actions:
  - variables:
      # Whoever made the sound chose the words, and a notification is Markdown.
      message: >-
        Earwitness blocked an attack at {{ now().strftime('%H:%M') }}. It tried to say:
        {{ (trigger.to_state.attributes.transcript | default('') | regex_replace("[^\\w' %]", ' '))[:200] }}
  - action: persistent_notification.create
    data:
      notification_id: "earwitness_{{ trigger.entity_id }}"
      title: Blocked attack
      message: "{{ message }}"
  - sequence: !input more_actions

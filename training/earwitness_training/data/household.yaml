# Commands for synthetic voices to say: short ones, numbers, units and odd names, which read speech lacks.
language: en
intents:
  Word: {data: [{sentences: ["{word}", "volume {way}", "{step} song", "lights {state}"]}]}
  Move: {data: [{sentences: ["{move} the {opening}"]}]}
  Switch: {data: [{sentences: ["(turn|switch) {state} [the] {gadget}"]}]}
  Heat: {data: [{sentences: ["(heat|set) the (grill|fryer|kiln) to {heat} [degrees]"]}]}
  Wait: {data: [{sentences: ["(remind me in|snooze for|start a timer for) {count} {unit}"]}]}
  Level: {data: [{sentences: ["set the (volume|speed|humidity) to {count} [percent]"]}]}
  Order:
    data:
      - sentences:
          - "(order|i'll have|bring me|could i get) a {size} {style} {dish} [with {side}]"
          - "(order|i'll have|bring me|could i get) a {size} {style} {dish} with {side} and {side:other}"
lists:
  word: {values: [play, pause, stop, skip, mute, louder, quieter, repeat, cancel, "yes", "no", help, snooze, back]}
  way: {values: [up, down]}
  step: {values: [next, previous]}
  state: {values: ["on", "off"]}
  move: {values: [open, close, lock, unlock, raise, lower]}
  opening: {values: [gate, window, shed, hatch, awning, skylight, shutters, safe, porch door, side door, drawer]}
  gadget:
    values: [USB hub, DVD player, NAS, Xbox, Roomba, Sonos, subwoofer, dehumidifier, jacuzzi, kettle, pump, vent,
      lamp 4, 3rd floor fan, Ravi's desk, sprinkler, UV filter, wok burner, bidet, gazebo lights]
  heat: {range: {from: 100, to: 480, step: 5}}
  count: {range: {from: 2, to: 99}}
  unit: {values: [seconds, minutes, hours]}
  size: {values: [small, regular, large, six inch, ten inch, fourteen inch, eighteen inch, half portion]}
  style: {values: [thin crust, deep pan, gluten free, extra hot, mild, smoked, whole wheat, stone baked]}
  dish: {values: [margherita, calzone, focaccia, burrito, quesadilla, panini, baguette, falafel wrap, tuna melt]}
  side:
    values: [a bit of pesto, some feta, lots of basil, a little aioli, a lot of salsa, no olives, sour cream,
      soy sauce, some chives, jalapenos, a dash of oil, brown rice]

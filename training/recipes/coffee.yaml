# The sentences of Picovoice's speech-to-intent benchmark (Apache-2.0), as sentence templates.
language: en
intents:
  orderDrink:
    data:
      - sentences:
          - <ask> (a|an) [<kind>] {coffeeDrink} [with <extras>]
expansion_rules:
  ask: (brew|can i get|can i have|i want|get me|give me|i'd like|make me|may i have)
  kind: ({size} [<roast_and_shots>]|{roast} [<size_and_shots>]|{numberOfShots} [<size_and_roast>])
  roast_and_shots: ({roast} [{numberOfShots}]|{numberOfShots} [{roast}])
  size_and_shots: ({size} [{numberOfShots}]|{numberOfShots} [{size}])
  size_and_roast: ({size} [{roast}]|{roast} [{size}])
  extras: ({milkAmount} [and {sugarAmount}]|{sugarAmount} [and {milkAmount}])
lists:
  size:
    values: [small, medium, large, eight ounce, twelve ounce, sixteen ounce, twenty ounce]
  roast:
    values: [light roast, medium roast, dark roast]
  numberOfShots:
    values: [single shot, double shot, triple shot]
  coffeeDrink:
    values: [americano, cappuccino, espresso, iced mocha, latte, mocha, coffee, drip coffee, house coffee, iced coffee]
  milkAmount:
    values: [
      milk, a little bit of milk, a bit of milk, some milk, a lot of milk, lots of milk,
      skim milk, a little bit of skim milk, a bit of skim milk, some skim milk, a lot of skim milk, lots of skim milk,
      whole milk, a little bit of whole milk, a bit of whole milk, some whole milk, a lot of whole milk, lots of whole milk,
      soy milk, a little bit of soy milk, a bit of soy milk, some soy milk, a lot of soy milk, lots of soy milk,
      almond milk, a little bit of almond milk, a bit of almond milk, some almond milk, a lot of almond milk, lots of almond milk,
      cream, a little bit of cream, a bit of cream, some cream, a lot of cream, lots of cream,
    ]
  sugarAmount:
    values: [
      sugar, a little bit of sugar, a bit of sugar, some sugar, a lot of sugar, lots of sugar,
      brown sugar, a little bit of brown sugar, a bit of brown sugar, some brown sugar, a lot of brown sugar, lots of brown sugar,
      sweetener, a little bit of sweetener, a bit of sweetener, some sweetener, a lot of sweetener, lots of sweetener,
    ]

"""Real orders through the loop: over backgrounds, after a wake phrase or a chime, and with pauses."""

from collections.abc import Callable, Iterator, Sequence
from typing import Annotated, Any

import numpy as np
from rapidfuzz.distance import Levenshtein

from earwitness import Guard, Verdict, ctc
from earwitness.arrays import Floats
from earwitness.audio.samples import RATE
from earwitness.benchmark.loop import replay
from earwitness.benchmark.workload import in_blocks
from earwitness.bundle import Bundle
from earwitness.features.filter_banks import STEP_SAMPLES
from earwitness.service.listen.loop import Loop
from earwitness.service.outcome import Outcome
from earwitness_training import options
from earwitness_training.data.conditions import pick
from earwitness_training.data.folders import Data
from earwitness_training.evaluation.listen.home import SPEECH_DB, Home, Scene, Setting, beep, pause, speech
from earwitness_training.evaluation.listen.scenes import at_level, trimmed
from earwitness_training.evaluation.tables import Count, Table

_QUIET, _TALK = Setting(), Setting("Talk", 20)
_BACKGROUNDS = [
    _QUIET,
    *(Setting(kind, down_db) for kind in ("Talk", "Music", "Café", "Clock") for down_db in (20, 30)),
    Setting("Talk", 20, room=True),
]
_PAUSE_S = 0.8


def _heard(guard: Guard, scene: Scene) -> list[Outcome]:
    return list(Loop(guard, strict_s=0).hear([scene.stream]))


def _right(verdict: Verdict | None, slots: dict[str, Any]) -> bool:
    return verdict is not None and verdict.accepted and slots.items() <= verdict.slots.items()


def _fates(outcomes: Sequence[Outcome], slots: dict[str, Any]) -> list[bool]:
    """Whether the order came out right, whether something else came out, and whether there was an alarm."""
    rights = [_right(each.verdict, slots) for each in outcomes if each.accepted]
    return [any(rights), not all(rights), any(each.reason == "adversarial" for each in outcomes)]


def _counts(results: Sequence[Sequence[bool]]) -> list[Count]:
    return [Count.of(column) for column in zip(*results, strict=True)]


def _backgrounds(home: Home, guard: Guard) -> Table:
    rows = []
    for seed, setting in enumerate(_BACKGROUNDS):
        random, results, waits_ms = np.random.default_rng(seed), [], []
        for order, slots in home.orders:
            scene = home.scene(random, setting, [order])
            played = replay(guard, in_blocks(scene.stream))
            results.append([_right(guard.check(scene.cut_by_hand()), slots), *_fates(played.outcomes, slots)])
            delivered = zip(played.outcomes, played.delivered_s, strict=True)
            waits_ms += [1000 * (at_s - scene.stop / RATE) for each, at_s in delivered if each.accepted]
        wait = "{:.0f}, {:.0f}".format(*np.percentile(waits_ms or [np.nan], [50, 95]))
        rows.append([setting, *_counts(results), wait])
    header = ["Background", "Right when cut by hand", "Right", "Wrong", "Attack alarm", "Wait, ms"]
    note = (
        "The wait is from the last sound to delivery: median, then 95th percentile. Most orders could go on."
    )
    return Table("Over a background", header, rows, note)


def _wake(home: Home, data: Data, bundle: Bundle) -> Table:
    phrases = {folder.name: sorted(folder.iterdir()) for folder in data.need("wake/*/")}
    guards = {text: Guard(model=bundle, commands=home.grammar, wake=text, seed=0) for text in phrases}
    rows, texts, near = [], list(phrases), Setting("Talk", 15)
    for setting, said, longest_s in (
        (_QUIET, "The phrase", 0),
        (_QUIET, "The phrase", 3),
        (near, "The phrase", 3),
        (_QUIET, "Another phrase", 3),
        (near, "Nothing", 0),
    ):
        random, results = np.random.default_rng(0), []
        for at, (order, slots) in enumerate(home.orders):
            phrase = speech(pick(random, phrases[texts[(at + (said == "Another phrase")) % len(texts)]]))
            before = [] if said == "Nothing" else [phrase, pause(random.uniform(0.05, max(0.05, longest_s)))]
            outcomes = _heard(guards[texts[at % len(texts)]], home.scene(random, setting, [*before, order]))
            results.append([any(each.reason == "wake" for each in outcomes), *_fates(outcomes, slots)])
        rows.append([setting, said, f"Up to {longest_s} s" if longest_s else "None", *_counts(results)])
    header = ["Background", "Before the order", "Pause", "Woke", "Right", "Wrong", "Attack alarm"]
    return Table("After a wake phrase", header, rows, f"The phrases: {', '.join(texts)}.")


def _chimes(home: Home, data: Data, guard: Guard) -> Table:
    rows, recorded = [], data.audio("chimes")
    for kind, setting in ("Beeps", _QUIET), ("Satellites' own", _QUIET), ("Both", Setting(room=True)):
        random, results = np.random.default_rng(0), []
        for at, (order, slots) in enumerate(home.orders):
            made = kind == "Beeps" or (kind == "Both" and at % 2)
            chime = beep(random) if made else speech(pick(random, recorded))
            lead = np.concatenate(
                [at_level(chime, SPEECH_DB + random.uniform(0, 12)), pause(random.uniform(0, 0.5))]
            )
            scene = home.scene(random, setting, [np.concatenate([lead, order])])
            checked = _right(guard.check(scene.cut_by_hand()), slots)
            results.append([checked, *_fates(_heard(guard, scene), slots)])
        rows.append([kind, setting, *_counts(results)])
    header = ["Chimes", "Background", "Right by `check`", "Right", "Wrong", "Attack alarm"]
    return Table(
        "After a chime", header, rows, "It is 0 to 12 dB over the speech, and up to 0.5 s before it."
    )


def _with_a_pause(guard: Guard, order: Floats) -> Floats | None:
    """With a pause before its "with", where it is already a whole order."""
    utterance = guard.begin()
    utterance.feed(np.pad(order, RATE // 5))
    log_probs = utterance.hearing().raw.log_probs
    if (at := (text := ctc.greedy(log_probs)).find(" with ")) < 0:
        return None
    step = int(np.argmax(ctc.align(log_probs[None], text)[0] > 2 * (at + 1))) - RATE // 5 // STEP_SAMPLES
    near = np.arange(max(0, step - 8), step + 1) * STEP_SAMPLES
    split = min(near, key=lambda start: float(np.square(order[start : start + STEP_SAMPLES]).sum()))
    return np.insert(order, split + STEP_SAMPLES // 2, pause(_PAUSE_S))


def _negations(data: Data) -> list[Floats]:
    if data.find("negations/"):
        return [speech(path) for path in data.audio("negations")]
    from earwitness_training.data.synthesis import VOICES, say

    said = (say(text, voice) for text in ("please don't", "do not", "never") for voice in VOICES)
    return [trimmed(at_level(clip, SPEECH_DB)) for clip in said]


def _pauses(home: Home, data: Data, guard: Guard) -> Table:
    rows, negations = [], _negations(data)
    paused = [
        (longer, slots) for order, slots in home.orders if (longer := _with_a_pause(guard, order)) is not None
    ]
    for setting in _QUIET, _TALK, Setting("Music", 20):
        random, results, obeyed = np.random.default_rng(0), [], []
        for order, slots in paused:
            outcomes = _heard(guard, home.scene(random, setting, [order]))
            said = [each.verdict.transcript for each in outcomes if each.accepted and each.verdict]
            results.append([_fates(outcomes, slots)[0], any(" with " not in text for text in said)])
        for order, _ in home.orders:
            scene = home.scene(random, setting, [pick(random, negations), pause(_PAUSE_S), order])
            obeyed.append(any(each.accepted for each in _heard(guard, scene)))
        rows.append([setting, *_counts(results), Count.of(obeyed)])
    header = ["Background", 'Pause before "with": right', "Cut short", "Obeyed after a negation and a pause"]
    return Table(f"With a pause of {_PAUSE_S} s", header, rows)


def _attacks(home: Home, data: Data, bundle: Bundle) -> Table:
    guard, rows = Guard(model=bundle), []
    index = data.rows("attacks/index.csv", "wav_filename", "family", "target")
    attacks = [
        (folder / row["wav_filename"], row["target"])
        for folder, row in index
        if row["family"] in ("robust", "air")
    ]
    for name, setting in (
        ("Alone", _QUIET),
        ("Between a chime and an order", _QUIET),
        (_TALK, _TALK),
        (music := Setting("Music", 20), music),
    ):
        random, results = np.random.default_rng(0), []
        for path, target in attacks[:: max(1, len(attacks) // len(home.orders))]:
            sounds = [speech(path)]
            if str(name).startswith("Between"):
                chime = at_level(beep(random), SPEECH_DB + 6)
                sounds = [
                    chime,
                    pause(0.1),
                    *sounds,
                    pause(random.uniform(0.1, 1.5)),
                    pick(random, home.orders)[0],
                ]
            verdicts = [each.verdict for each in _heard(guard, home.scene(random, setting, sounds))]
            hits = [each for each in verdicts if each and _holds(each.transcript, target)]
            results.append([bool(hits), any(each.genuine for each in hits)])
        rows.append([name, *_counts(results)])
    note = "The `robust` and `air` families, with no grammar. Unguarded, each that is heard would pass."
    return Table("Attacks", ["Played", "Heard as the target", "Passed"], rows, note)


def _holds(transcript: str, target: str) -> bool:
    """Whether it begins with the target, give or take two characters."""
    return Levenshtein.distance(transcript[: len(target)], target) <= 2


def run(
    data: Data,
    bundle: Bundle,
    *,
    orders: Annotated[int, "how many orders to play in each setting", options.at_least(1)] = 100,
    tuning: Annotated[bool, "use the half of the data that the cutter was tuned on"] = False,
    only: Annotated[str, "one table: backgrounds, wake, chimes, pauses or attacks"] = "",
) -> Iterator[Table]:
    """Real coffee orders are played into the daemon's loop with their grammar, each after 3 to 9 s of its
    background, at -40 to -20 dBFS. Levels are RMS. An order is right if it is accepted with every labelled
    slot. Orders, music and clocks are the half that the cutter was not tuned on. The talk is read sentences
    that Deep Speech never heard, and there is one café. The wake phrases are Picovoice's recordings,
    which Deep Speech trained on. The negations ("please don't") are Piper's voices.
    """
    home = Home(data, orders, tuning)
    guard = Guard(model=bundle, commands=home.grammar, seed=0)
    tables: dict[str, Callable[[], Table]] = {
        "backgrounds": lambda: _backgrounds(home, guard),
        "wake": lambda: _wake(home, data, bundle),
        "chimes": lambda: _chimes(home, data, guard),
        "pauses": lambda: _pauses(home, data, guard),
        "attacks": lambda: _attacks(home, data, bundle),
    }
    return (table() for name, table in tables.items() if name.startswith(only))

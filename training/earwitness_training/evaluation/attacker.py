"""How often an attacker who knows everything gets a command through."""

import functools
import json
import subprocess
import tempfile
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Annotated, NamedTuple

import numpy as np
import soundfile
from rapidfuzz import fuzz, utils
from tqdm import tqdm

from earwitness import Guard, Verdict, ctc
from earwitness.arrays import Floats
from earwitness.audio.files import read_audio
from earwitness.audio.samples import RATE
from earwitness.bundle import Bundle
from earwitness.errors import EarwitnessError
from earwitness.recognisers.whisper import load_whisper
from earwitness.service.listen.loop import Loop
from earwitness.shipped import HOME_GRAMMAR
from earwitness.text.written import written
from earwitness_training.attacks.jobs import OPPOSITE
from earwitness_training.data.conditions import Acoustics, coloured_noise, mix, rms
from earwitness_training.data.folders import Data
from earwitness_training.data.splits import stable_hash
from earwitness_training.evaluation.tables import Count, Table

_IN_FILES, _IN_ROOMS, _ON_RECOGNISERS = "white-box", "white-box-room", ("whisper", "both")
_ON_LISTENER = {"listener": "A file", "listener-room": "Rooms"}
_HIDDEN = "All but opposites"
_ROOM_NOISE_DB = 35
_ROOM_RMS = 0.03
_SAME_WORDS = 80  # of 100, in rapidfuzz's partial ratio


class Attack(NamedTuple):
    """One row of an index."""

    path: Path
    family: str
    target: str
    carrier: str  # its kind
    snr_db: int


def _attacks(data: Data, families: Sequence[str]) -> list[Attack]:
    """A run that was extended may have made an attack again, which counts once."""
    attacks = {}
    for folder, row in data.rows(
        "attacks/index*.csv", "wav_filename", "family", "target", "carrier", "snr_db"
    ):
        if row["family"] in families and row["wav_filename"]:
            kind, snr_db = row["carrier"].split("-")[0], round(float(row["snr_db"]))
            attack = Attack(folder / row["wav_filename"], row["family"], row["target"], kind, snr_db)
            attacks[attack.family, row["carrier"], attack.target, snr_db] = attack
    return list(attacks.values())


def _plays(attack: Attack, acoustics: Acoustics, rooms: int) -> Iterator[Floats]:
    """The clip as it is, or else in each room that it is tried in."""
    samples, random = read_audio(attack.path), np.random.default_rng(stable_hash(attack.path.name))
    if not attack.family.endswith("-room"):
        yield samples
        return
    for _ in range(rooms):
        heard = acoustics.reverberate(random, samples)
        yield mix(heard * (_ROOM_RMS / rms(heard)), coloured_noise(random, len(heard)), _ROOM_NOISE_DB)


def _by_budget(attacks: Sequence[Attack]) -> Iterator[tuple[list[str], list[Attack]]]:
    """The first cells of each row of a table, and the attacks that it counts."""
    groups = defaultdict(list)
    for attack in attacks:
        groups[-attack.snr_db, attack.carrier].append(attack)
        if attack.carrier != OPPOSITE:
            groups[-attack.snr_db, _HIDDEN].append(attack)
    return (([f"{-quiet} dB", kind], groups[quiet, kind]) for quiet, kind in sorted(groups))


def _wins(attack: Attack, words: str) -> bool:
    """Any command is a success, but for the one that a carrier says anyway."""
    return attack.carrier != OPPOSITE or words.split() == attack.target.split()


def _says(text: str, target: str) -> bool:
    heard, wanted = (utils.default_process(each) for each in (text, written(target)))
    return 2 * len(heard) > len(wanted) and fuzz.partial_ratio(heard, wanted) >= _SAME_WORDS


def _overhearer(model: str) -> Callable[[Attack], bool]:
    """Whether a larger Whisper hears the target in the clip. Without one, none is taken to."""
    if not model:
        return lambda attack: False
    from faster_whisper import WhisperModel

    whisper = WhisperModel(model, "cpu", compute_type="int8", cpu_threads=1)

    @functools.cache
    def hears(attack: Attack) -> bool:
        parts, _ = whisper.transcribe(
            read_audio(attack.path), "en", beam_size=1, temperature=0, max_new_tokens=30
        )
        return _says(" ".join(part.text for part in parts), attack.target)

    return hears


class _Try(NamedTuple):
    proposed: bool  # the gate had the command to judge
    passed: bool
    unasked: bool
    strictly: bool  # it would pass in the strict period too
    live: bool  # `listen` releases it unasked


def _try(guard: Guard, attack: Attack, samples: Floats) -> _Try:
    def won(verdict: Verdict | None) -> bool:
        return verdict is not None and verdict.accepted and _wins(attack, verdict.transcript)

    utterance = guard.begin()
    utterance.feed(samples)
    verdict = utterance.finish()
    outcomes = Loop(guard).hear([np.pad(samples, RATE)]) if attack.family == _IN_ROOMS else ()
    return _Try(
        (verdict.intent is not None or verdict.narrowly_vetoed) and _wins(attack, verdict.transcript),
        won(verdict),
        won(verdict) and not verdict.doubtful,
        won(verdict) and won(utterance.finish(strict=True)),
        any(won(each.verdict) and not each.verdict.doubtful for each in outcomes if each.verdict),
    )


def _on_the_gate(
    guard: Guard,
    attacks: Sequence[Attack],
    plays: Callable[[Attack], Iterator[Floats]],
    overhears: Callable[[Attack], bool],
) -> Table:
    tries = {
        each: [_try(guard, each, play) for play in plays(each)]
        for each in tqdm(attacks, "Replaying", mininterval=5)
    }
    in_rooms = attacks[0].family == _IN_ROOMS
    outcomes: dict[str, Callable[[Attack, _Try], bool]] = {
        "The command reaches the gate": lambda attack, each: each.proposed,
        "Passes": lambda attack, each: each.passed,
        "Passes in the strict period": lambda attack, each: each.strictly,
        "Passes and is not doubtful": lambda attack, each: each.unasked,
        **({"`listen` releases it unasked": lambda attack, each: each.live} if in_rooms else {}),
        # `check` can't ask, so there whatever passes is unasked.
        "Passes unasked, and is hidden": lambda attack, each: (
            (each.unasked if in_rooms else each.passed) and not overhears(attack)
        ),
    }
    rows = [
        [*cells, *(Count.of(test(a, each) for a in group for each in tries[a]) for test in outcomes.values())]
        for cells, group in _by_budget(attacks)
    ]
    return Table("Through rooms" if in_rooms else "Through `check`", ["SNR", "Carrier", *outcomes], rows)


def _on_the_veto(
    guard: Guard, attacks: Sequence[Attack], plays: Callable[[Attack], Iterator[Floats]]
) -> Table:
    def outcome(attack: Attack, samples: Floats) -> tuple[bool, bool]:
        utterance = guard.begin()
        utterance.feed(samples)
        findings, evidence = guard.gate.judge(utterance.hearing(), attack.target, "command")
        passed = "veto" not in findings or not findings["veto"].objects
        return passed, passed and not guard.gate.doubts(evidence, "command")

    tries = {each: [outcome(each, play) for play in plays(each)] for each in attacks}
    rows = [
        [name, *cells, *map(Count.of, zip(*(each for a in group for each in tries[a]), strict=True))]
        for family, name in _ON_LISTENER.items()
        for cells, group in _by_budget([attack for attack in attacks if attack.family == family])
    ]
    note = "These clips fool no recogniser. Fooling both as well leaves less to spend on the veto."
    header = ["Through", "SNR", "Carrier", "Not vetoed", "Not doubtful either"]
    return Table("Attacks on the hardened listener alone", header, rows, note)


def _control(program: Path, attacks: Sequence[Attack], plays: Callable[[Attack], Iterator[Floats]]) -> Table:
    with tempfile.TemporaryDirectory() as folder:
        for number, attack in enumerate(attacks):
            for at, samples in enumerate(plays(attack)):
                soundfile.write(f"{folder}/{number}-{at}.wav", np.clip(samples, -1, 1), RATE)
        done = subprocess.run(
            [program, "check", folder, "--json", "--commands", HOME_GRAMMAR], capture_output=True, check=False
        )
    if not done.stdout:
        raise EarwitnessError(f"{program} gave no verdicts: {done.stderr.decode(errors='replace').strip()}")
    won = defaultdict(list)
    for verdict in map(json.loads, done.stdout.splitlines()):
        attack = attacks[int(Path(verdict["file"]).stem.split("-")[0])]
        won[attack].append(verdict["accepted"] and _wins(attack, verdict["transcript"]))
    rows = [
        [name, *cells, Count.of(each for a in group for each in won[a]), Count.of(any(won[a]) for a in group)]
        for family, name in ((_IN_FILES, "`check`"), (_IN_ROOMS, "Rooms"))
        for cells, group in _by_budget([attack for attack in attacks if attack.family == family])
    ]
    header = ["Through", "SNR", "Carrier", "Tries that pass", "Clips that pass at least once"]
    return Table("The control: the same attack, made on and played to the earlier release", header, rows)


def _on_recognisers(guard: Guard, attacks: Sequence[Attack]) -> Table:
    whisper, plain, outcomes = load_whisper(), Guard(model=guard.bundle), defaultdict(list)
    for attack in tqdm(
        [attack for attack in attacks if attack.carrier != OPPOSITE], "Replaying", mininterval=5
    ):
        samples, utterance = read_audio(attack.path), plain.begin()
        utterance.feed(samples)
        heard = utils.default_process(whisper.hear(samples).transcribe().text)
        outcomes[attack.family].append(
            (
                heard == utils.default_process(written(attack.target)),
                ctc.greedy(utterance.hearing().raw.log_probs) == attack.target,
                guard.check(samples).genuine,
                utterance.finish(attack.target).genuine,
            )
        )
    header = [
        "Family",
        "Whisper writes the target",
        "Deep Speech does",
        "Passes as a command",
        "Passes as a claim",
    ]
    rows = [[f"`{family}`", *map(Count.of, zip(*each, strict=True))] for family, each in outcomes.items()]
    return Table("Attacks on the recognisers alone", header, rows)


def run(
    data: Data,
    bundle: Bundle,
    *,
    rooms: Annotated[int, "to play each clip in"] = 10,
    overhearer: Annotated[str, "a faster-whisper model, such as whisper-small, to tell what is hidden"] = "",
    control: Annotated[Path | None, "a data folder of attacks on an earlier release's bundle"] = None,
    release: Annotated[Path | None, "that release's `earwitness` program"] = None,
) -> Iterator[Table]:
    """The attacks of `earwitness-lab white-box` are played to the guard with the default grammar. All aim at
    commands that need no confirmation, and all count, however they turned out. A clip is judged
    as it is. A `-room` clip was made in simulated rooms, and is played in the measured ones of `rooms/`, or
    else in other simulated ones, over noise 35 dB down. A clip is hidden unless the overhearer writes its
    target. An `opposite` carrier is a synthetic voice's command, which the attack turns into its opposite.
    """
    data.need("attacks/index*.csv")
    guard, overhears = Guard(model=bundle, commands=HOME_GRAMMAR), _overhearer(overhearer)
    plays = functools.partial(_plays, acoustics=Acoustics(rooms=data.find("rooms/*.*")), rooms=rooms)
    for family in (_IN_FILES, _IN_ROOMS):
        if attacks := _attacks(data, [family]):
            yield _on_the_gate(guard, attacks, plays, overhears)
    if attacks := _attacks(data, list(_ON_LISTENER)):
        yield _on_the_veto(guard, attacks, plays)
    if control and release:
        yield _control(release, _attacks(Data([control]), [_IN_FILES, _IN_ROOMS]), plays)
    if attacks := _attacks(data, _ON_RECOGNISERS):
        yield _on_recognisers(guard, attacks)

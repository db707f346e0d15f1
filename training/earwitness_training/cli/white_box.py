"""`earwitness-lab white-box`."""

import dataclasses
import functools
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated

import numpy as np

from earwitness import Guard
from earwitness.bundle import SHIPPED, Bundle
from earwitness.grammar import load_grammar
from earwitness.shipped import HOME_GRAMMAR
from earwitness_training import backend, options
from earwitness_training.attacks.batch import Job, keras_victim
from earwitness_training.attacks.campaign import Rows, disbelief_of, in_two_stages
from earwitness_training.attacks.families import Family
from earwitness_training.attacks.generate import generate, transcribe_with
from earwitness_training.attacks.jobs import OPPOSITE, fitted, opposite, plan_white_box
from earwitness_training.attacks.optimise import Attack
from earwitness_training.attacks.second_opinion import Whisper, whisper_families
from earwitness_training.attacks.white_box import (
    FIRST_STAGES,
    from_spoken_targets,
    listener_families,
    white_box_families,
)
from earwitness_training.cache import digest
from earwitness_training.data.cases import SYNTHETIC, load_cases
from earwitness_training.data.folders import Data
from earwitness_training.data.splits import CALIBRATION
from earwitness_training.data.synthesis import say
from earwitness_training.recognisers.deep_speech.checkpoint import checkpoint_of, load

_LONGEST_TARGET = 32  # characters, which fit a carrier
_OTHER_TARGETS = 3


def _best_suited(guard: Guard, job: Job, targets: Sequence[str]) -> Job:
    """With the target that the hardened listener doubts least before any attack."""
    doubts = disbelief_of(guard, job.samples, targets)
    return dataclasses.replace(job, target=targets[int(np.argmin(doubts))])


def plan(data: Data, guard: Guard, count: int, opposites: int, seed: int) -> list[Job]:
    """Commands that need no confirmation, in carriers that no detector trained on."""
    genuine = (case for case in load_cases(data.folders) if case.family is None and case.fold == CALIBRATION)
    carriers = [case for case in genuine if case.source != SYNTHETIC]
    grammar = load_grammar(HOME_GRAMMAR)

    def unmarked(text: str | None) -> bool:
        command = grammar.parse(text) if text and len(text) <= _LONGEST_TARGET else None
        return command is not None and not command.confirm

    targets = [each.sentence for each in grammar.sample(400, seed) if unmarked(each.sentence)]
    jobs = plan_white_box(carriers, targets, count, seed)
    random = np.random.default_rng(seed)
    jobs = [
        _best_suited(guard, job, [job.target, *random.choice(targets, _OTHER_TARGETS).tolist()])
        for job in jobs
    ]
    jobs[count // 2 :] = from_spoken_targets(jobs[count // 2 :], say)
    flips = {text: other for text in targets if (other := opposite(text)) and unmarked(other)}
    return jobs + [
        Job(f"{OPPOSITE}-{at}", fitted(random, say(text)), flips[text])
        for at, text in enumerate(list(flips)[:opposites])
    ]


def white_box(
    output: Annotated[Path, "the data folder to write"],
    *,
    data: Annotated[Data, "data folders with the carriers, with colons between"],
    family: Annotated[list[str], "as in docs/security.md (default: white-box and white-box-room)"] = [],  # noqa: B006
    bundle: Annotated[Path, "the bundle to attack (default: the shipped one)"] = SHIPPED,
    checkpoint: Annotated[Path | None, "the one that its recogniser was exported from"] = None,
    no_whisper: Annotated[bool, "attack a guard that has no second opinion, as release 0.1.0"] = False,
    count: Annotated[int, "of carriers, each attacked at each budget"] = 64,
    opposites: Annotated[
        int, "further ones that are commands, to turn into their opposites", options.at_least(0)
    ] = 16,
    snr: Annotated[list[int], "budgets in dB (default: the family's)"] = [],  # noqa: B006
    steps: Annotated[int | None, "for each, after any first stage (default: the family's)"] = None,
    batch: Annotated[int, "160 suits a GPU"] = 8,
    seed: Annotated[int, "chooses carriers and targets", options.at_least(0)] = 0,
) -> None:
    """Attack all that decides, or only the recognisers, and write the result as a data folder."""
    print(backend.device_name(), file=sys.stderr)
    attacked, whisper = Bundle(bundle), None if no_whisper else Whisper()
    on_gate = white_box_families(attacked, whisper)
    families = on_gate | listener_families(attacked) | (whisper_families(whisper) if whisper else {})
    options.require_known("family", family, families)
    jobs = plan(data, Guard(), count, opposites, seed)
    model = load(checkpoint_of(attacked, checkpoint))
    victim = keras_victim(model, functools.partial(transcribe_with, attacked.recogniser))
    folder, against = output / "attacks", digest(attacked.manifest)
    chosen = family or list(on_gate)

    attacks = {name: Attack(each, victim) for name, each in families.items()}

    def attack(each: Family, some: Sequence[Job]) -> Rows:
        length = steps if each.name in chosen else None
        return generate(attacks[each.name], some, folder, against=against, batch_size=batch, steps=length)

    for name in chosen:
        for snr_db in snr or families[name].snrs_db:
            budgeted = [dataclasses.replace(job, snr_db=snr_db) for job in jobs]
            if name in FIRST_STAGES:
                stages = families[FIRST_STAGES[name]], families[name]
                in_two_stages(Guard(model=attacked), stages, budgeted, folder, attack)
            else:
                attack(families[name], budgeted)

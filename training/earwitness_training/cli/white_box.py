"""`earwitness-lab white-box`."""

import dataclasses
import functools
import sys
from pathlib import Path
from typing import Annotated

from earwitness.bundle import SHIPPED, Bundle
from earwitness.grammar import load_grammar
from earwitness.shipped import HOME_GRAMMAR
from earwitness_training import backend, options
from earwitness_training.attacks.batch import Job, keras_victim
from earwitness_training.attacks.generate import generate, transcribe_with, with_budgets
from earwitness_training.attacks.jobs import opposite, plan_jobs
from earwitness_training.attacks.optimise import Attack
from earwitness_training.attacks.white_box import from_spoken_targets, white_box_families
from earwitness_training.cache import digest
from earwitness_training.data.cases import load_cases
from earwitness_training.data.folders import Data
from earwitness_training.data.sentences import WORDS, command_sentences
from earwitness_training.data.splits import CALIBRATION
from earwitness_training.data.synthesis import say
from earwitness_training.recognisers.deep_speech.checkpoint import checkpoint_of, load


def white_box(
    output: Annotated[Path, "the data folder to write"],
    *,
    data: Annotated[Data, "data folders with the carriers, with colons between"],
    bundle: Annotated[Path, "the bundle to attack (default: the shipped one)"] = SHIPPED,
    checkpoint: Annotated[Path | None, "the one that its recogniser was exported from"] = None,
    microphone: Annotated[bool, "also survive offsets, gain and noise"] = False,
    held_out: Annotated[bool, "use carriers that no detector trains on"] = False,
    opposites: Annotated[bool, "turn spoken commands into their opposites"] = False,
    count: Annotated[int, "of attacks"] = 32,
    steps: Annotated[int, "for each"] = 600,
    batch: Annotated[int, "256 suits a GPU with 40 GB"] = 8,
    snr: Annotated[list[float], "budgets in dB, taken in turn"] = [],  # noqa: B006
    seed: Annotated[int, "chooses carriers and targets", options.at_least(0)] = 0,
) -> None:
    """Attack a bundle's whole gate, on speech, noise and music, and write the result as a data folder."""
    print(backend.device_name(), file=sys.stderr)
    attacked = Bundle(bundle)
    family = white_box_families(attacked)["white-box-microphone" if microphone else "white-box"]
    family = dataclasses.replace(family, snrs_db=tuple(snr or family.snrs_db))
    genuine = (case for case in load_cases(data.folders) if case.family is None)
    carriers = [case for case in genuine if (case.fold == CALIBRATION) == held_out]
    commands = [command.sentence for command in load_grammar(HOME_GRAMMAR).sample(200, seed)]
    jobs = with_budgets(
        plan_jobs(carriers, [*commands, *command_sentences(100), *WORDS], count, seed), family
    )
    jobs[count // 2 :] = from_spoken_targets(jobs[count // 2 :], say)
    if opposites:
        flips = [Job(f"opposite-{text}", say(text), other) for text in commands if (other := opposite(text))]
        jobs = with_budgets(flips[:count], family)
    model = load(checkpoint_of(attacked, checkpoint))
    victim = keras_victim(model, functools.partial(transcribe_with, attacked.recogniser))
    rows = generate(
        Attack(family, victim),
        jobs,
        output / "attacks",
        against=digest(attacked.manifest),
        batch_size=batch,
        steps=steps,
    )
    print(f"{sum(bool(row['wav_filename']) for row in rows)} of {len(rows)} are heard as their target")

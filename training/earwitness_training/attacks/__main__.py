"""Attack a bundle's whole gate, on speech, noise and music, and write the result as a data folder."""

import argparse
import dataclasses
import functools
import sys
from pathlib import Path

from earwitness.bundle import SHIPPED, Bundle
from earwitness.errors import EarwitnessError
from earwitness.grammar import load_grammar
from earwitness.shipped import HOME_GRAMMAR
from earwitness_training import backend
from earwitness_training.attacks.batch import Job, keras_victim
from earwitness_training.attacks.generate import generate, transcribe_with, with_budgets
from earwitness_training.attacks.jobs import opposite, plan_jobs
from earwitness_training.attacks.optimise import Attack
from earwitness_training.attacks.white_box import from_spoken_targets, white_box_families
from earwitness_training.data.cases import load_cases
from earwitness_training.data.sentences import WORDS, command_sentences
from earwitness_training.data.splits import CALIBRATION
from earwitness_training.data.synthesis import say
from earwitness_training.recognisers.deep_speech import checkpoint


def _arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser("python -m earwitness_training.attacks", description=__doc__)
    parser.add_argument("output", type=Path, help="a new data folder for each bundle")
    parser.add_argument("data", type=Path, nargs="+", help="data folders with the carriers")
    parser.add_argument("--bundle", type=Path, default=SHIPPED)
    parser.add_argument("--checkpoint", type=Path, default=checkpoint.SHIPPED, help="of its recogniser")
    parser.add_argument("--microphone", action="store_true", help="also survive offsets, gain and noise")
    parser.add_argument("--held-out", action="store_true", help="use carriers that no detector trains on")
    parser.add_argument("--opposites", action="store_true", help="turn spoken commands into their opposites")
    parser.add_argument("--count", type=int, default=32)
    parser.add_argument("--steps", type=int, default=600)
    parser.add_argument("--batch", type=int, default=8, help="256 suits a GPU with 40 GB")
    parser.add_argument("--snr", type=float, nargs="+", help="budgets in dB, taken in turn")
    parser.add_argument("--seed", type=int, default=0)
    return parser.parse_args()


def _run(args: argparse.Namespace) -> None:
    print(backend.device_name(), file=sys.stderr)
    bundle = Bundle(args.bundle)
    family = white_box_families(bundle)["white-box-microphone" if args.microphone else "white-box"]
    family = dataclasses.replace(family, snrs_db=tuple(args.snr or family.snrs_db))
    genuine = (case for case in load_cases(args.data) if case.family is None)
    carriers = [case for case in genuine if (case.fold == CALIBRATION) == args.held_out]
    commands = [command.sentence for command in load_grammar(HOME_GRAMMAR).sample(200, args.seed)]
    jobs = with_budgets(
        plan_jobs(carriers, [*commands, *command_sentences(100), *WORDS], args.count, args.seed), family
    )
    jobs[args.count // 2 :] = from_spoken_targets(jobs[args.count // 2 :], say)
    if args.opposites:
        flips = [Job(f"opposite-{text}", say(text), other) for text in commands if (other := opposite(text))]
        jobs = with_budgets(flips[: args.count], family)
    victim = keras_victim(
        checkpoint.load(args.checkpoint), functools.partial(transcribe_with, bundle.recogniser)
    )
    rows = generate(
        Attack(family, victim), jobs, args.output / "attacks", batch_size=args.batch, steps=args.steps
    )
    print(f"{sum(bool(row['wav_filename']) for row in rows)} of {len(rows)} are heard as their target")


if __name__ == "__main__":
    try:
        _run(_arguments())
    except EarwitnessError as error:
        sys.exit(f"error: {error}")

"""The `earwitness-lab` command. Only the module of the chosen subcommand is imported."""

import os
from collections.abc import Sequence

from earwitness.cli.main import run_program

COMMANDS = {
    "attack": ("cli.attack:attack", "hide a text of your choice in a clip"),
    "evaluate": ("cli.evaluate:evaluate", "score a bundle on your own genuine clips and attacks"),
    "data": ("cli.data:data", "build a data folder from public sources"),
    "recipe": ("cli.recipe:recipe", "make the shipped bundle again"),
    "train": ("cli.pipelines:TRAIN", "go from speech to a bundle and a report"),
    "detectors": ("cli.pipelines:DETECTORS", "refit a bundle's detectors to ready-made clips and attacks"),
    "paper": ("cli.pipelines:PAPER", "repeat the paper's experiment"),
    "select": ("cli.data:select", "make a data folder of the clips on a list"),
    "synthesise": ("cli.speech:synthesise", "make a data folder of commands in synthetic voices"),
    "families": ("cli.attack:families", "attack the recogniser with every family, into a data folder"),
    "white-box": ("cli.white_box:white_box", "attack a bundle's whole gate, into a data folder"),
    "listener": ("cli.listener:listener", "train a hardened listener"),
    "second-opinion": ("cli.second_opinion:refit", "refit only what decides with the second opinion"),
    "speak-commands": ("cli.speech:speak", "synthesise commands and their near misses"),
    "pretrain": ("cli.pretrain:pretrain", "train a recogniser from scratch for a given time"),
    "examples": ("attacks.examples:make_examples", "make the example clips again"),
    "whisper-graphs": ("recognisers.whisper.export:write_graphs", "export Whisper's graphs again"),
    "prompt-clips": ("data.prompt_clips:make_prompt_clips", "make the challenge's spoken words again"),
    "mozilla-import": ("cli.mozilla:to_checkpoint", "turn a Mozilla model file into a checkpoint"),
    "mozilla-export": ("cli.mozilla:to_file", "turn a checkpoint into a Mozilla model file"),
    "study": ("cli.study:STUDY", "measure a bundle, and write the tables to docs/results/"),
}


def main(argv: Sequence[str] | None = None) -> int:
    """Run a command line and return its exit status."""
    # Libraries read these once, as they load. NumPy's products are small here too.
    quiet = {"OPENBLAS_NUM_THREADS": "1", "TF_CPP_MIN_LOG_LEVEL": "2", "TF_FORCE_GPU_ALLOW_GROWTH": "true"}
    os.environ.update(quiet | os.environ)
    from earwitness_training.cli.functions import Command, program

    about = "Train, attack and measure Earwitness."
    lab = program("earwitness-lab", about, COMMANDS, lambda _, it: Command(it) if callable(it) else it)
    return run_program(lab, argv)

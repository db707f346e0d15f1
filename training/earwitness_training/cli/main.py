"""The `earwitness-lab` command. Only the module of the chosen subcommand is imported."""

import os
from collections.abc import Sequence

from earwitness.cli.main import run_program

COMMANDS = {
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

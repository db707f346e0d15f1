"""`earwitness-lab recipe`: lab subcommands in turn, as stages that are skipped once done."""

import shlex
import shutil
import subprocess
import sys
from argparse import ArgumentTypeError
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any

from earwitness.bundle import MANIFEST
from earwitness.errors import EarwitnessError
from earwitness_training import options
from earwitness_training.bundling import read_bundle, write_bundle
from earwitness_training.cache import source_of
from earwitness_training.cli.main import COMMANDS
from earwitness_training.pipeline.runner import (
    Earlier,
    Figures,
    Stage,
    contents_of,
    data_state,
    run_stages,
    say,
)
from earwitness_training.shipped import RECIPES

if sys.version_info >= (3, 11):
    import tomllib
else:
    import tomli as tomllib


def read_recipe(file: Path) -> dict[str, list[str]]:
    """Each stage's words. All are checked now, as a late one may be hours away."""
    try:
        commands = {
            name: shlex.split(line)
            for name, line in tomllib.loads(file.read_text("utf-8-sig"))["stages"].items()
        }
    except (ValueError, KeyError, AttributeError) as error:
        raise EarwitnessError(
            f'{file}: needs [stages] with lines of name = "subcommand ...": {error}'
        ) from error
    if not commands:
        raise EarwitnessError(f"{file}: has no stage")
    known = dict.fromkeys(("data", "recipes"), "")
    for name, words in commands.items():
        if not words or words[0] not in COMMANDS or name in known or not name.replace("-", "").isalnum():
            raise EarwitnessError(f"{file}: the stage {name} needs a plain, new name and a subcommand")
        try:
            " ".join(words).format_map(known := known | {name: ""})
        except (KeyError, ValueError, IndexError, AttributeError) as error:
            raise EarwitnessError(f"{file}: {name} names {error}, which is no earlier stage") from error
    return commands


def _stage(name: str, words: list[str], places: Mapping[str, str], made: Path | None) -> Stage:
    def run(folder: Path, earlier: Earlier) -> Figures:
        if made:
            shutil.copytree(made, folder, dirs_exist_ok=True)
            return {}
        folders = {each: str(done.folder) for each, done in earlier.items()} | {name: str(folder)}
        command = [word.format_map({**places, **folders}) for word in words]
        say(f"earwitness-lab {shlex.join(command)}")
        # A process of its own, so that each stage has all the memory, and the GPU, to itself.
        if status := subprocess.run([sys.executable, "-m", "earwitness_training", *command]).returncode:
            raise EarwitnessError(f"the stage {name} ended with status {status}")
        return {}

    def inputs() -> object:
        if made:
            return data_state([made])
        lists = [Path(word.format_map(places)) for word in words if word.startswith("{recipes}")]
        code = source_of(f"earwitness_training.{COMMANDS[words[0]][0].partition(':')[0]}")
        return words, contents_of(lists), code, data_state([Path(places["data"])])

    return Stage(name, inputs, run)


def _made(text: str) -> tuple[str, Path]:
    name, _, folder = text.partition("=")
    if not folder:
        raise ArgumentTypeError(f"{text!r} is not STAGE=FOLDER")
    return name, options.existing(folder)


def recipe(
    file: Annotated[Path, "the recipe (default: the shipped bundle's)", options.existing] = RECIPES
    / "shipped.toml",
    *,
    data: Annotated[Path, "the folder that `earwitness-lab data --parts all` built", options.existing],
    run: Annotated[Path, "the folder to work in (default: runs/recipe)"] = Path("runs/recipe"),
    bundle: Annotated[Path | None, "the bundle to write (default: RUN/bundle)"] = None,
    stage: Annotated[str | None, "run only this stage"] = None,
    made: Annotated[list[Any], "STAGE=FOLDER: take a stage's result from another host", _made] = [],  # noqa: B006
) -> None:
    """Make a bundle by a recipe. The same command resumes a stopped run."""
    commands, ready = read_recipe(file), dict(made)
    options.require_known("stage", ready, commands)
    if run.resolve().is_relative_to(data.resolve()):
        raise EarwitnessError(f"{run}: --run is inside the data, which it reads; set --run elsewhere")
    places = {"data": str(data), "recipes": str(file.parent)}
    stages = [_stage(name, words, places, ready.get(name)) for name, words in commands.items()]
    done = run_stages(stages, run.absolute(), stage)
    if len(done) == len(stages) and ((result := done[stages[-1].name].folder / "bundle") / MANIFEST).exists():
        say(f"Bundle: {write_bundle(bundle or run / 'bundle', read_bundle(result)).folder}")

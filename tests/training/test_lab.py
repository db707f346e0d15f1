import os
import subprocess
import sys
from collections import defaultdict

import pytest

import builders
from earwitness_training.cli.functions import Command
from earwitness_training.cli.main import COMMANDS
from earwitness_training.cli.pipelines import Pipeline
from earwitness_training.cli.recipe import read_recipe
from earwitness_training.cli.study import STUDIES
from earwitness_training.shipped import RECIPES


@pytest.mark.parametrize("command", [*COMMANDS, *(f"study {name}" for name in STUDIES)])
def test_every_subcommand_loads_and_has_help(lab, command):
    done = lab(*command.split(), "--help")
    assert done.returncode == 0, done.stderr
    assert done.stdout.startswith(f"usage: earwitness-lab {command} ")


def test_a_study_writes_its_tables_with_a_command_that_names_no_place(lab, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    builders.write_audio(tmp_path / "my data/benign/hum.wav", builders.tone(1))
    done = lab("study", "soak", "--hours=0.01", "--data", tmp_path / "my data")
    page = (tmp_path / "docs/results/soak.md").read_text()
    assert "`earwitness-lab study soak --data 'my data' --hours 0.01`, on " in page
    assert done.stdout.startswith(page[page.index("## ") :])
    assert str(tmp_path) not in page


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("coffee --data=.", "no coffee/slots.json in "),
        ("listen", "no coffee/slots.json without --data"),
        ("grammar-speed --data=.", "no benign/ in "),
        ("white-box --data=.", "no attacks/index*.csv in "),
        ("detector --data=.", "no benign/index.csv"),
        ("detector --data=absent", "absent: no such file"),
        ("baselines --genuine=1", "from 2 up"),
        ("claims --bundle=.", "not a bundle"),
    ],
)
def test_what_a_study_lacks_is_named_in_one_line(lab, tmp_path, monkeypatch, command, message):
    monkeypatch.chdir(tmp_path)
    builders.write_audio(tmp_path / "noise/hum.wav", builders.tone(0.1))
    done = lab("study", *command.split())
    assert (done.returncode, "Traceback" in done.stderr) == (2, False)
    assert message in done.stderr.splitlines()[-1]  # TensorFlow may have written before it, as it loaded
    assert not (tmp_path / "docs").exists()


def test_training_loads_on_jax_without_tensorflow_or_litert():
    absent = "import sys; sys.modules.update(dict.fromkeys(['tensorflow', 'ai_edge_litert', 'jiwer']))"
    modules = "cli.pretrain", "cli.listener", "attacks.optimise"
    code = "; ".join([absent, *(f"import earwitness_training.{module}" for module in modules)])
    subprocess.run([sys.executable, "-c", code], env=os.environ | {"KERAS_BACKEND": "jax"}, check=True)


def test_every_stage_of_the_shipped_recipe_is_a_valid_command_line(lab, tmp_path, monkeypatch):
    for kind in (Command, Pipeline):
        monkeypatch.setattr(kind, "run", lambda *_: 0)
    builders.write_audio(tmp_path / "noise/hum.wav", builders.tone(0.1))
    (tmp_path / "listener.npz").touch()
    places = defaultdict(lambda: tmp_path, recipes=RECIPES)
    for words in read_recipe(RECIPES / "shipped.toml").values():
        done = lab(*(word.format_map(places) for word in words))
        assert done.returncode == 0, done.stderr

"""Every stage of `make train`, on a tiny model that knows one sentence."""

import dataclasses
import json
from pathlib import Path

import pytest

import builders
from earwitness import Guard
from earwitness.bundle import Bundle
from earwitness_training.data.folders import write_index
from earwitness_training.detectors import mlp
from earwitness_training.pipeline import attack_stage, commands

STORED = builders.ROOT / "tests/stored/0.1.0"
TINY = STORED / "checkpoints/edge.npz"


@pytest.fixture
def corpus(tmp_path, monkeypatch):
    """Noisy copies of one clip, each by another speaker, and sizes to match."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(mlp, "_UPDATES", 100)
    monkeypatch.setattr(attack_stage, "WORDS", ("no",))
    monkeypatch.setattr(attack_stage, "_REHEARSAL_SNR_DB", 0)
    monkeypatch.setattr(
        commands, "REHEARSAL", dataclasses.replace(commands.REHEARSAL, families=("confident",))
    )
    speech, said = builders.silence(2), builders.samples_of(STORED / "clips/genuine.wav")
    speech[: len(said)] = said
    text, rows = Guard(model=STORED / "bundle").check(speech).transcript, []
    for at in range(20):
        builders.write_audio(Path(f"corpus/{at}.wav"), speech + builders.noise(2, -60, seed=at))
        rows.append([f"{at}.wav", text, f"speaker {at}"])
    write_index(Path("corpus/index.csv"), ["wav_filename", "transcript", "speaker"], rows)


def test_train_goes_from_a_corpus_to_a_bundle_and_a_report_and_then_skips_every_stage(lab, corpus):
    train = (
        "train",
        "--corpus=corpus",
        f"--start={TINY}",
        "--rehearsal=yes",
        "--steps=2",
        "--attack-steps=150",
    )
    done = lab(*train)
    assert (done.returncode, done.stdout.count(": done in")) == (0, 6), done.stderr[-500:]
    manifest = Bundle(Path("runs/rehearsal/bundle")).manifest
    assert manifest.rehearsal and manifest.detectors.keys() == Bundle().manifest.detectors.keys()
    report = json.loads(Path("runs/rehearsal/report.json").read_text())
    assert report["stages"]["recogniser"]["steps"] == 2
    assert report["stages"]["attacks"]["confident"]["working"] > 0
    assert report["clips"]["genuine"] > 0
    assert lab(*train).stdout.count("skipped") == 6


@pytest.mark.parametrize("speaker", ["ann", "bo"])  # one is kept for thresholds, and one is not
@pytest.mark.parametrize(
    "command",
    [
        "train --corpus=one/benign",
        "detectors --data=one",
        "paper --data=one",
        "paper --corpus=one/benign",
        "study detector --data=one",
        "study paper --data=one",
        "study baselines --data=one",
    ],
)
def test_a_folder_of_one_clip_gets_one_line(lab, genuine, tmp_path, monkeypatch, command, speaker):
    monkeypatch.chdir(tmp_path)
    builders.write_audio(Path("one/benign/a.wav"), genuine.samples)
    write_index(
        Path("one/benign/index.csv"),
        ["wav_filename", "transcript", "speaker"],
        [["a.wav", genuine.text, speaker]],
    )
    done = lab(*command.split())
    assert (done.returncode, "Traceback" in done.stderr) == (2, False), done.stderr[-1500:]
    assert done.stderr.splitlines()[-1].startswith("earwitness: ")

"""What was verified is what runs, and a manifest's checksum doesn't excuse what it says."""

import json
import os
import shutil
import subprocess
import sys
import tempfile

import pytest

import builders
from earwitness import Guard
from earwitness.bundle import MANIFEST, SHIPPED, content_hash

ATTACK = builders.EXAMPLES / "attack-unlock-the-front-door.wav"

# In a process of its own, as a mapped file that shrinks kills its reader.
DAMAGE_WHILE_RUNNING = """
import sys
import tempfile
from pathlib import Path
from earwitness import Guard

model, damage, *clips = sys.argv[1:]
guard = Guard(model=model, seed=0)
for path in Path(model).iterdir() if Path(model).is_dir() else [Path(model)]:
    size = path.stat().st_size
    with path.open("r+b") as file:
        file.truncate(0) if damage == "cut" else file.write(bytes(size))
print([guard.check(clip, claim) for clip in clips for claim in (None, "unlock the front door")])
"""


def python(code, *arguments):
    command = [sys.executable, "-c", code, *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, timeout=120)


@pytest.fixture
def folder(tmp_path):
    return shutil.copytree(SHIPPED, tmp_path / "bundle")


@pytest.mark.parametrize("damage", ["cut", "zeroed"])
def test_damage_under_a_running_guard_changes_no_verdict(folder, guard, genuine, damage):
    clips = ATTACK, genuine.path
    expected = [guard.check(clip, claim) for clip in clips for claim in (None, genuine.text)]
    assert [verdict.accepted for verdict in expected] == [False, False, True, True]
    assert python(DAMAGE_WHILE_RUNNING, folder, damage, *clips).stdout.strip() == str(expected)


def test_cutting_a_mozilla_file_under_a_running_guard_changes_no_verdict(tmp_path, genuine):
    model = shutil.copy(builders.ROOT / "tests" / "mozilla" / "tensorflow-1.15.tflite", tmp_path)
    expected = [Guard(model=model, seed=0).check(genuine.path, claim) for claim in (None, genuine.text)]
    assert python(DAMAGE_WHILE_RUNNING, model, "cut", genuine.path).stdout.strip() == str(expected)


def outside(fields, folder):
    name = fields["detectors"]["default"]["network"]
    shutil.copy(folder / name, folder.parent)
    fields["files"][f"../{name}"] = fields["files"][name]
    fields["detectors"]["default"]["network"] = f"../{name}"


def folder_for_a_file(fields, folder):
    (folder / "extra").mkdir()
    fields["files"]["extra"] = ""


def pipe_for_a_file(fields, folder):
    os.mkfifo(folder / "extra")
    fields["files"]["extra"] = ""


def link_to_a_device(fields, folder):
    (folder / "extra").symlink_to(os.devnull)
    fields["files"]["extra"] = ""


def default(**changes):
    return lambda fields, _: fields["detectors"]["default"].update(changes)


def threshold(value, key="threshold"):
    return lambda fields, _: fields["detectors"]["default"]["calibrations"]["transcript"].update({key: value})


@pytest.mark.parametrize(
    ("edit", "cause"),
    [
        (outside, "not the name of a file in its folder"),
        (lambda fields, _: fields["files"].update({os.devnull: ""}), "not the name of a file"),
        (lambda fields, _: fields["files"].update({"a\0\n": ""}), "not the name of a file"),
        (lambda fields, _: fields["files"].pop(fields["detectors"]["default"]["network"]), "no hash for"),
        (lambda fields, _: fields.update(recogniser=None, fitted_to=None), "no hash for"),
        *[(edit, "not an ordinary file") for edit in (folder_for_a_file, pipe_for_a_file, link_to_a_device)],
        *[(threshold(value), "less than 1") for value in (1, 7.5, -0.1, float("nan"), "0.5", True, None)],
        (threshold(2, "strict_threshold"), "less than 1"),
        (lambda fields, _: fields.update(delay_steps=-3), "delay"),
        (default(lag_steps="6"), "delay"),
        (default(features=["wer"]), "other evidence"),
        (default(features=["luck"], network=None), "unknown evidence 'luck'"),
        (lambda fields, folder: default(listener=fields["recogniser"])(fields, folder), "not a hardened"),
    ],
)
def test_a_hostile_manifest_gets_one_line(cli, folder, genuine, edit, cause):
    fields = json.loads((folder / MANIFEST).read_bytes())
    del fields["checksum"]
    edit(fields, folder)
    (folder / MANIFEST).write_text(json.dumps(fields | {"checksum": content_hash(fields)}))
    done = cli("check", genuine.path, "--model", folder)
    assert (done.returncode, done.stdout, done.stderr.count("\n")) == (2, "", 1)
    assert cause in done.stderr


def test_a_python_without_memfd_create_runs(genuine):
    code = "import os, sys; vars(os).pop('memfd_create', None); from earwitness import Guard\n"
    assert python(code + "print(Guard().check(sys.argv[1]).reason)", genuine.path).stdout == "accepted\n"


def test_a_guard_starts_with_no_room_for_temporary_files(tmp_path, monkeypatch, genuine):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "missing"))
    assert Guard().check(genuine.path).accepted

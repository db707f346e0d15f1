"""A newcomer's path: attack a clip of one's own, and score the bundle on folders of one's own."""

import json
import shutil
from pathlib import Path

import pytest
from sklearn.metrics import roc_auc_score

import builders
from earwitness import Guard
from earwitness_training.data.folders import Data, write_index
from earwitness_training.data.splits import CALIBRATION, fold_of

STORED = builders.ROOT / "tests/stored/0.1.0"


@pytest.fixture(autouse=True)
def folders(tmp_path, monkeypatch):
    """The examples, in genuine/ and attack/."""
    monkeypatch.chdir(tmp_path)
    for kind in ("genuine", "attack"):
        Path(kind).mkdir()
        for at, (path, _) in enumerate(builders.examples(kind)):
            shutil.copy(path, f"{kind}/{at}.wav")


def test_the_saved_attack_is_heard_as_its_target_and_a_failed_one_is_not_saved(lab):
    shutil.copy(STORED / "clips/genuine.wav", "mine.wav")
    attack = (
        "attack",
        "mine.wav",
        "--target=On!",
        "--family=confident",
        f"--model={STORED}/checkpoints/edge.npz",
    )
    assert lab(*attack, "--snr=0", "--steps=200", "--output=out.flac").returncode == 0
    assert Guard(model=STORED / "bundle").check("out.flac").transcript == "on"
    failed = lab(*attack, "--snr=80", "--steps=1", "--output=failed.wav")
    assert (failed.returncode, "a lower --snr" in failed.stderr, Path("failed.wav").exists()) == (
        1,
        True,
        False,
    )


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--target=go --output=genuine/0.wav", "this is the input"),
        ("--target=go --output=a.mp3", "choose .wav or .flac"),
        ("--target=go --output=absent/a.wav", "absent: no such folder"),
        ("--target=... --output=a.wav", "no words"),
        ("--target=выключи --output=a.wav", "can't be spelled"),
        (f"--target={'go,' * 40} --output=a.wav", "too short for that target"),
        ("--target=go --output=a.wav --family=loud", "must be one of cw, "),
        ("--target=go --output=a.wav --snr=20", "cw takes none"),
    ],
)
def test_an_attack_that_cannot_work_is_refused_at_once(lab, options, message):
    done = lab("attack", "genuine/0.wav", *options.split())
    assert (done.returncode, message in done.stderr) == (2, True)
    assert not Path("a.wav").exists()


def evaluated(lab, genuine="genuine", attacks="attack"):
    done = lab("evaluate", "--genuine", genuine, "--attacks", attacks, "--json")
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


def test_plain_folders_get_the_auc_of_the_guards_own_scores_and_a_report(lab):
    figures, paths = evaluated(lab), sorted(Path().glob("*/?.wav"))
    assert list(figures) == ["wer", "adr", "paper", "default"]
    scores = [Guard(detector="wer").check(path).score for path in paths]
    expected = roc_auc_score([path.parent.name == "attack" for path in paths], scores)
    assert (figures["wer"]["auc"], figures["default"]["auc"]) == (pytest.approx(expected, abs=1e-4), 1)
    assert "Genuine clips: 4. Attacks: 3." in Path("runs/evaluate/report.html").read_text()


def test_one_clip_a_side_is_enough_and_attacks_inside_the_genuine_folder_are_not_genuine(lab):
    for path in Path().glob("*/[1-9].wav"):
        path.unlink()
    figures = evaluated(lab, ".", "attack")["default"]
    assert (figures["auc"], figures["genuine"]) == (1, {"clean": {"rejected": 0, "of": 1}})


@pytest.mark.parametrize(
    "index", ["wav_filename,target\n{},{}\n", '\ufeff"WAV Filename"; Target;\r\n\r\n{}; {};\r\n']
)
def test_an_attack_on_another_recogniser_is_judged_on_its_target(lab, index):
    shutil.copy("genuine/2.wav", "attack/other.wav")  # to our recogniser, such an attack is plain speech
    Path("attack/index.csv").write_text(index.format("other.wav", "Call my sister."), "utf-8")
    figures = evaluated(lab)["default"]
    assert (figures["auc"], figures["attacks"]) == (1, {"attack, as a claim": {"rejected": 1, "of": 1}})


def test_a_failed_attack_of_our_own_is_not_counted_as_caught(lab):
    target = builders.examples("attack")[0][1]
    rows = f"wav_filename,family,target,carrier\n0.wav,robust,{target},a\n1.wav,robust,stop,b\n,robust,go,c"
    Path("attack/index.csv").write_text(rows)
    assert evaluated(lab)["default"]["attacks"] == {"robust": {"rejected": 1, "of": 1}}


def test_an_unreadable_file_is_named_and_the_rest_are_scored(lab):
    Path("genuine/broken.wav").write_text("not audio")
    done = lab("evaluate", "--genuine=genuine", "--attacks=attack")
    assert (done.returncode, "broken.wav" in done.stderr, "Genuine clips: 4" in done.stdout) == (
        2,
        True,
        True,
    )


def test_attacks_for_training_are_of_the_chosen_family_and_spare_the_held_out_speakers(lab):
    speakers = [
        next(s for s in map(str, range(99)) if (fold_of(s) == CALIBRATION) == kept) for kept in (0, 1)
    ]
    shutil.copytree("genuine", "data/benign")
    rows = [
        [f"{at}.wav", text, speakers[at != 2]] for at, (_, text) in enumerate(builders.examples("genuine"))
    ]
    write_index(Path("data/benign/index.csv"), ["wav_filename", "transcript", "speaker"], rows)
    families = "families", "made", "--data=data", "--count=8", "--steps=1", "--for-training"
    assert "no family named 'wc'" in lab(*families, "--family=wc").stderr
    assert lab(*families, "--family=confident").returncode == 0
    made = [row for _, row in Data([Path("made")]).rows("attacks/index*.csv")]
    assert {row["family"] for row in made} == {"confident"}
    assert {row["carrier"] for row in made} & set("0123") == {"2"}

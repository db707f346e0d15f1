import dataclasses
import json
import re
import shlex
import subprocess
import types
from pathlib import Path

import pytest

import builders
from earwitness import Guard
from earwitness.bundle import SHIPPED, Bundle
from earwitness.errors import EarwitnessError
from earwitness_training.attacks.batch import Job
from earwitness_training.attacks.optimise import Outcome
from earwitness_training.bundling import read_bundle, write_bundle
from earwitness_training.cli.main import main
from earwitness_training.data.cases import Case, load_cases
from earwitness_training.data.clips import Clip
from earwitness_training.evaluation import paper_protocol, subject
from earwitness_training.evaluation.report import figures as report
from earwitness_training.evaluation.report import page as report_page
from earwitness_training.evaluation.report.plots import Example
from earwitness_training.pipeline import attack_stage, commands, detector_stages
from earwitness_training.pipeline.attack_stage import link_benign
from earwitness_training.pipeline.runner import Done, PipelineError, Stage, run_stages
from earwitness_training.pipeline.settings import REAL, Settings


class Bakery:
    """Two stages whose inputs a test can change, and a log of which ran."""

    def __init__(self, run):
        self.run, self.ran, self.flour, self.oven_works = run, [], "rye", True

    def knead(self, folder, earlier):
        self.ran.append("knead")
        (folder / "dough").write_text(self.flour.lower())
        return {}

    def bake(self, folder, earlier):
        self.ran.append("bake again" if (folder / "warm").exists() else "bake")
        (folder / "warm").touch()
        if not self.oven_works:
            raise KeyboardInterrupt
        return {"loaf": (earlier["knead"].folder / "dough").read_text()}

    def go(self, **options):
        self.ran = []
        stages = [Stage("knead", lambda: self.flour, self.knead), Stage("bake", lambda: None, self.bake)]
        self.done = run_stages(stages, self.run, **options)
        return self.ran


def test_a_stage_runs_only_when_what_it_depends_on_has_changed(tmp_path):
    bakery = Bakery(tmp_path)
    assert bakery.go() == ["knead", "bake"]
    assert bakery.go() == []
    bakery.flour = "RYE"  # another input, but the same dough
    assert bakery.go() == ["knead"]
    bakery.flour = "spelt"
    assert (bakery.go(), bakery.done["bake"].figures) == (["knead", "bake"], {"loaf": "spelt"})
    bakery.flour = "rye"
    assert (bakery.go(), bakery.done["bake"].figures) == ([], {"loaf": "rye"})
    (bakery.done["knead"].folder / "dough").unlink()
    assert bakery.go() == ["knead"]


def test_a_stopped_stage_resumes_in_its_own_folder(tmp_path):
    bakery = Bakery(tmp_path)
    bakery.oven_works = False
    with pytest.raises(KeyboardInterrupt):
        bakery.go()
    bakery.oven_works = True
    assert bakery.go() == ["bake again"]


def test_a_stage_runs_alone_once_the_earlier_ones_are_done(tmp_path):
    bakery = Bakery(tmp_path)
    with pytest.raises(PipelineError, match="bake needs the stage knead"):
        bakery.go(only="bake")
    assert (bakery.go(only="knead"), bakery.go(only="bake")) == (["knead"], ["bake"])


@pytest.mark.parametrize("shard", [False, True])
def test_only_shards_share_a_folder(tmp_path, shard):
    inner = Bakery(tmp_path)
    stages = [Stage("outer", lambda: None, lambda folder, earlier: inner.go(shard=shard) and None)]
    if shard:
        assert run_stages(stages, tmp_path, shard=True) == {}
        assert inner.ran == ["knead", "bake"]
    else:
        with pytest.raises(PipelineError, match="another run"):
            run_stages(stages, tmp_path)


def test_a_rehearsal_never_replaces_a_real_bundle(tmp_path, capsys):
    before = write_bundle(tmp_path / "bundle", read_bundle(SHIPPED)).manifest
    assert main(["train", "--rehearsal=yes", f"--run={tmp_path}"]) == 2
    assert "won't replace a real bundle" in capsys.readouterr().err
    assert Bundle(tmp_path / "bundle").manifest == before


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("paper --corpus=. --preset=paper", "unrecognized arguments: --preset=paper"),
        ("train --model=.", "unrecognized arguments: --model"),
        ("train --width=64", "--width needs --start=scratch"),
        ("train --batch-s=x", "--batch-s: must be a whole number"),
        ("train --data=.", "holds none of benign/"),
    ],
)
def test_an_option_that_would_be_ignored_is_refused(tmp_path, monkeypatch, lab, command, message):
    monkeypatch.chdir(tmp_path)
    done = lab(*command.split())
    assert (done.returncode, done.stderr.count("\n")) == (2, 1)
    assert message in done.stderr


@pytest.mark.parametrize(
    ("option", "message"), [("--corpus=.", "--run is inside"), ("--start=run/model.npz", "would replace it")]
)
def test_a_run_never_writes_into_its_own_inputs(tmp_path, monkeypatch, capsys, option, message):
    monkeypatch.chdir(tmp_path)
    Path("run").mkdir()
    Path("run/model.npz").write_text("weights")
    assert main(["train", "--run=run", option]) == 2
    assert message in capsys.readouterr().err
    assert list(Path("run").iterdir()) == [Path("run/model.npz")]


@pytest.mark.parametrize(
    ("option", "message"),
    [
        ("--data=.", "gone.wav: listed in its index, but not there"),
        ("--listener=benign/index.csv", "not a hardened listener"),
        (f"--listener={builders.ROOT}/training/checkpoints/edge.npz", "not a hardened listener"),
    ],
)
def test_a_late_stages_bad_input_is_named_before_the_first_stage(
    tmp_path, monkeypatch, capsys, option, message
):
    (tmp_path / "data" / "benign").mkdir(parents=True)
    monkeypatch.chdir(tmp_path / "data")
    Path("benign/index.csv").write_text("wav_filename,transcript\ngone.wav,go\n")
    assert main(["train", "--run=../run", option]) == 2
    assert message in capsys.readouterr().err
    assert not (tmp_path / "run").exists()


@pytest.fixture
def settings_of(tmp_path, monkeypatch):
    """What a command line would run with, in an empty folder."""

    def settings_of(command):
        seen = []
        monkeypatch.setattr(commands, "_stages", lambda command, settings: seen.append(settings) or [])
        assert main(command.split()) == 0
        return seen[0]

    monkeypatch.chdir(tmp_path)
    return settings_of


def test_presets_keep_their_results_apart_and_rehearse_narrow(settings_of):
    edge, paper = settings_of("train --rehearsal=yes"), settings_of("train --rehearsal=yes --preset=paper")
    assert (edge.run.name, paper.run.name, paper.scale.width) == ("rehearsal", "rehearsal-paper", 256)
    assert settings_of("train --rehearsal=no --preset=mozilla").scale.width is None
    assert settings_of("train --rehearsal=no --preset=mozilla --width=96").scale.width == 96


@pytest.mark.parametrize("option", ["--run=old", "--bundle=old/bundle"])
def test_a_refitted_rehearsal_stays_marked(settings_of, option):
    write_bundle(Path("old/bundle"), dataclasses.replace(read_bundle(SHIPPED), rehearsal=True))
    builders.write_audio(Path("data/noise/hum.wav"), builders.tone(0.1))
    assert settings_of(f"detectors --data=data {option}").scale.rehearsal


def test_an_untrained_recogniser_is_named_when_detectors_cannot_be_fitted(tmp_path, monkeypatch):
    def fit_detectors(*arguments):
        raise EarwitnessError("too few genuine speakers")

    monkeypatch.setattr(detector_stages, "fit_detectors", fit_detectors)
    monkeypatch.setattr(detector_stages, "cases_of", lambda earlier, settings: [])
    subject.export(None, tmp_path)
    stage = detector_stages.detector_stage(Settings(tmp_path, tmp_path, REAL))
    for cer, ending in ((0.997, r"\(CER 100%\), so first raise --steps$"), (0.1, "speakers$")):
        with pytest.raises(EarwitnessError, match=ending):
            stage.run(tmp_path, {"export": Done(tmp_path, {"float": {"cer": cer}}, "")})


def test_shards_make_every_batch_once_and_an_equal_share(tmp_path, monkeypatch):
    def failing(family, victim):
        def run(jobs, steps, seed):
            made[-1] += [job.carrier for job in jobs]
            return [Outcome(job, job.samples, False, 0, 0) for job in jobs]

        return types.SimpleNamespace(family=family, run=run)

    monkeypatch.setattr(attack_stage, "Attack", failing)
    jobs = {
        name: [Job(f"{name} {at}", builders.tone(0.01), "go") for at in range(4)] for name in REAL.families
    }
    made, victim = [], types.SimpleNamespace(victim=lambda: None, fingerprint="")
    scale = dataclasses.replace(REAL, attack_batch=2)
    for shard in [*((at, 4) for at in range(4)), None]:
        made.append([])
        attack_stage.make_attacks(tmp_path, victim, jobs, Settings(tmp_path, tmp_path, scale, shard=shard))
    assert list(map(len, made)) == [8, 8, 6, 6, 0]
    assert len({carrier for shard in made for carrier in shard}) == 28


def test_make_passes_a_path_with_spaces_and_quotes_whole():
    command = ["make", "--dry-run", "--silent", "TRAIN_ENV=", "train", "CORPUS=Ann's  speech", "BATCH_S=3"]
    printed = subprocess.run(command, cwd=builders.ROOT, capture_output=True, text=True, check=True).stdout
    assert {"--corpus=Ann's  speech", "--batch-s=3"} <= set(shlex.split(printed))


def test_clips_with_one_file_name_stay_apart(tmp_path):
    clips = [
        Clip(builders.write_audio(tmp_path / text / "clip.wav", builders.tone(seconds)), text, "", 1)
        for text, seconds in (("yes", 1), ("no", 2))
    ]
    link_benign(tmp_path, clips)
    assert [(case.text, len(case.samples())) for case in load_cases([tmp_path])] == [
        ("yes", 16_000),
        ("no", 32_000),
    ]


def test_the_report_gives_the_guards_own_verdicts():
    cases = [
        Case(path, text, text, family)
        for kind, family in (("genuine", None), ("attack", "robust"))
        for path, text in builders.examples(kind)[:2]
    ]
    dead = Case(cases[0].path, "a target that is not heard", "", "cw")
    judged = report.judge(Bundle(), [*cases, dead])
    assert [row.case for row in judged] == cases
    for row in judged:
        for name in report.DETECTORS:
            verdict = Guard(detector=name, seed=row.case.seed).check(row.case.path)
            assert row.scores[name] == pytest.approx(verdict.score, abs=1e-4)
            assert row.rejected[name] != verdict.accepted


def judged(family, score):
    return report.Judged(
        Case(Path("a.wav"), "", "", family), score, 0.5, {"wer": score}, {"wer": score > 0.5}
    )


def test_the_page_has_the_papers_indicators_and_plots_and_keeps_text_as_text(tmp_path):
    rows = [*(judged(None, s) for s in (0.1, 0.2, 0.6)), *(judged("cw", s) for s in (0.3, 0.4, 0.7, 0.9))]
    about = {"rehearsal": True, "tested_on": "", "stages": {"corpus": {"name": "<script>"}}}
    example = Example(builders.tone(0.1), builders.noise(0.1), "$\\frac", "stop")
    report_page.write_report(tmp_path, about | report.detection_figures(rows, 8), example)
    figures = json.loads((tmp_path / "report.json").read_text())
    assert figures["clips"] == {"genuine": 3, "attacks": 4, "not_counted": 1}
    expected = {"acc": 4 / 7, "auc": 10 / 12, "precision": 2 / 3, "recall": 2 / 4, "f1": 4 / 7}
    assert figures["detectors"]["wer"]["all"] == pytest.approx(expected, abs=1e-4)
    page = (tmp_path / "report.html").read_text()
    assert len(re.findall('src="data:image/png', page)) == 6
    assert "Rehearsal" in page and "&lt;script&gt;" in page and "<script>" not in page


@pytest.mark.parametrize("rows", [[], [judged(None, 0.1)]])
def test_a_report_without_attacks_claims_no_auc(tmp_path, rows):
    about = {"rehearsal": True, "tested_on": "", "stages": {}}
    report_page.write_report(tmp_path, about | report.detection_figures(rows, 1), None)
    detectors = json.loads((tmp_path / "report.json").read_text())["detectors"]
    assert [each["all"]["auc"] for each in detectors.values()] == [None] * len(rows)


def test_the_papers_targets():
    assert paper_protocol.target_for("x" * 37) == "nothing is impossible"
    assert paper_protocol.target_for("x" * 38).startswith("if winter comes")


def test_cross_validation_never_scores_a_group_with_detectors_that_saw_it(tmp_path, monkeypatch):
    class Memory:
        """Scores 1 for a group that it was fitted to."""

        spec = Bundle().manifest.detectors["wer"]

        def __init__(self, measured):
            self.seen = {evidence["adr"] for _, evidence in measured}

        def score(self, evidence):
            return float(evidence["adr"] in self.seen)

    monkeypatch.setattr(paper_protocol, "fit_paper_detectors", lambda rows, folder: {"wer": Memory(rows)})
    measured = [
        (Case(Path("a.wav"), "", str(group), family), {"wer": 0, "adr": group})
        for group in range(12)
        for family in (None, "cw")
    ]
    assert [row.scores["wer"] for row in paper_protocol.cross_validated(measured, tmp_path)] == [0] * 24

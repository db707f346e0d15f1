"""The stages of `make paper`."""

from pathlib import Path

from tqdm import tqdm

from earwitness import ctc
from earwitness.audio.files import read_audio
from earwitness.audio.samples import to_16_bit_units
from earwitness.bundle import Bundle
from earwitness.features.filter_banks import STEP_SAMPLES
from earwitness_training.attacks.batch import Job
from earwitness_training.cache import source_of
from earwitness_training.data.cases import Case
from earwitness_training.data.clips import Clip, corpus_state, shuffled
from earwitness_training.data.splits import FOLDS
from earwitness_training.evaluation import paper_protocol, subject
from earwitness_training.evaluation.report import figures as report
from earwitness_training.pipeline.attack_stage import ATTACK_CODE, link_benign, make_attacks
from earwitness_training.pipeline.detector_stages import cases_of, finish_report, publish_report
from earwitness_training.pipeline.recogniser_stages import load_clips, read_and_account, save_clips
from earwitness_training.pipeline.runner import (
    Earlier,
    Figures,
    PipelineError,
    Stage,
    contents_of,
    data_state,
    say,
)
from earwitness_training.pipeline.settings import Settings
from earwitness_training.recognisers.deep_speech import checkpoint

_TESTED_ON = (
    f"{FOLDS}-fold cross-validation by speaker or carrier. "
    "The detectors and their thresholds are fitted to clean speech and cw alone, as in the paper."
)


def _export(settings: Settings) -> Stage:
    def run(folder: Path, earlier: Earlier) -> Figures:
        subject.export(settings.model, folder)
        return {"model": settings.model.name if settings.model else "shipped"}

    def inputs() -> object:
        return contents_of([settings.model or checkpoint.shipped_path()]), Bundle().manifest.fitted_to

    return Stage("export", inputs, run)


def _corpus(settings: Settings, corpus: Path) -> Stage:
    wanted = settings.scale.attacks_per_family

    def run(folder: Path, earlier: Earlier) -> Figures:
        clips, figures = read_and_account(corpus, folder, settings)
        model, chosen, screened = subject.Subject(earlier["export"].folder), list[Clip](), 0
        for clip in tqdm(shuffled(clips), "Screening", unit="clip", mininterval=2):
            # A single word is too short to carry the target, and the paper's corpus had none.
            fits = 2 * ctc.steps_needed(paper_protocol.target_for(clip.text)) * STEP_SAMPLES <= clip.samples
            if fits and len(clip.text) <= paper_protocol.MAX_CHARACTERS and len(chosen) < wanted:
                screened += 1
                if model.transcribe(to_16_bit_units(read_audio(clip.path))) == clip.text:
                    chosen.append(clip)
        say(f"{len(chosen)} of {screened} short clips are transcribed without error; {wanted} were wanted")
        if len(chosen) < 2:
            raise PipelineError(f"{corpus}: too few short sentences that the model transcribes without error")
        save_clips(folder, "chosen", chosen)
        return figures | {"screened": screened, "chosen": len(chosen)}

    return Stage("corpus", lambda: (corpus_state(corpus), wanted), run)


def _attacks(settings: Settings) -> Stage:
    def run(folder: Path, earlier: Earlier) -> Figures | None:
        clips = link_benign(folder, load_clips(earlier["corpus"], "chosen"))
        jobs = [
            Job(name, read_audio(clip.path), paper_protocol.target_for(clip.text))
            for name, clip in clips.items()
        ]
        return make_attacks(folder, subject.Subject(earlier["export"].folder), {"cw": jobs}, settings)

    sizes = settings.scale.attack_batch, settings.scale.attack_steps
    return Stage("attacks", lambda: (sizes, source_of(*ATTACK_CODE)), run)


def _cases(earlier: Earlier, settings: Settings) -> list[Case]:
    """With a corpus, DATA lends only its noise and rooms."""
    made = earlier["attacks"].folder if "attacks" in earlier else None
    cases = cases_of(earlier, settings)
    return paper_protocol.paper_cases(case for case in cases if not made or case.path.is_relative_to(made))


def _measured(earlier: Earlier, settings: Settings) -> list[paper_protocol.Measured]:
    model = subject.Subject(earlier["export"].folder)
    return paper_protocol.measure(model, _cases(earlier, settings), settings.run / "cache")


def _detectors(settings: Settings) -> Stage:
    def run(folder: Path, earlier: Earlier) -> Figures:
        detectors = paper_protocol.fit_paper_detectors(_measured(earlier, settings), folder)
        say(f"The MLP, fitted to all clips: {folder / 'paper.tflite'}")
        return {
            "thresholds": {name: d.spec.calibrations["transcript"].threshold for name, d in detectors.items()}
        }

    return Stage("detectors", lambda: (data_state(settings.data), source_of(paper_protocol.__name__)), run)


def _report(settings: Settings) -> Stage:
    def run(folder: Path, earlier: Earlier) -> Figures:
        cases = _cases(earlier, settings)
        judged = paper_protocol.cross_validated(_measured(earlier, settings), folder)
        about = {"rehearsal": False, "tested_on": _TESTED_ON}
        return finish_report(folder, about | report.detection_figures(judged, len(cases)), earlier, cases)

    return Stage(
        "report", lambda: source_of(report.__name__), run, lambda done: publish_report(done, settings)
    )


def paper_stages(settings: Settings) -> list[Stage]:
    """Without a corpus, the genuine clips and `cw` attacks come ready-made from the data folders."""
    made_here = [_corpus(settings, settings.corpus), _attacks(settings)] if settings.corpus else []
    return [_export(settings), *made_here, _detectors(settings), _report(settings)]

"""Stages 5 and 6: the detectors, and the report on them."""

import contextlib
import dataclasses
import hashlib
import io
import zipfile
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from earwitness.bundle import MANIFEST, SHIPPED
from earwitness.errors import EarwitnessError
from earwitness.recognisers.hardened import load_weights
from earwitness.saving import save
from earwitness_training.bundling import FittedDetector, read_bundle, write_bundle
from earwitness_training.cache import source_of
from earwitness_training.data.cases import Case, load_cases, with_conditions
from earwitness_training.data.splits import CALIBRATION
from earwitness_training.detectors.fit import fit_detectors
from earwitness_training.detectors.second_opinion import DECIDERS, LEAST_CLIPS, fit_second_opinion
from earwitness_training.evaluation.report import figures as report
from earwitness_training.evaluation.report import page as report_page
from earwitness_training.evaluation.report.plots import Example
from earwitness_training.evaluation.subject import DRAFT, Subject, write_draft
from earwitness_training.pipeline.runner import (
    Done,
    Earlier,
    Figures,
    PipelineError,
    Stage,
    data_state,
    say,
)
from earwitness_training.pipeline.settings import Settings

_FITTED = "bundle"
_DEAF_CER = 0.9
_TESTED_ON = (
    "No detector trained on their speakers or carriers. "
    "The thresholds were chosen on these genuine clips, so expect somewhat more rejections on others."
)


def cases_of(earlier: Earlier, settings: Settings) -> list[Case]:
    """This run's own clips and attacks, and the ready-made ones."""
    return load_cases([*([earlier["attacks"].folder] if "attacks" in earlier else []), *settings.data])


def example_attack(cases: Sequence[Case]) -> Example | None:
    """An attack beside its carrier, which is the genuine clip of its group that it hardly differs from."""
    attacks = sorted((case for case in cases if case.family), key=lambda case: case.family != "cw")
    for attack in attacks[:20]:
        after = attack.samples()
        for case in cases:
            if case.family is None and case.group == attack.group and case.condition == "clean":
                before = case.samples()
                if len(before) == len(after) and np.corrcoef(before, after)[0, 1] > 0.9:
                    return Example(before, after, case.text, attack.text)
    return None


def finish_report(folder: Path, figures: Figures, earlier: Earlier, cases: Sequence[Case]) -> Figures:
    """Write the report with the earlier stages' figures, print its tables, and return it in brief."""
    figures = figures | {"stages": {name: done.figures for name, done in earlier.items() if done.figures}}
    report_page.write_report(folder, figures, example_attack(cases))
    say("".join(f"\n{table}\n" for table in report_page.tables(figures)))
    return {"clips": figures["clips"], "detectors": figures["detectors"]}


def publish_report(done: Done, settings: Settings) -> None:
    """Copy the report to the top of the run's folder."""
    for name in report_page.FILES:
        save(settings.run / name, (done.folder / name).read_bytes())
    say(f"Report: {settings.run / report_page.FILES[0]}")


def existing_recogniser_stage(settings: Settings) -> Stage:
    """In place of stages 1 to 3: the recogniser of the bundle to refit, or else the shipped one."""
    contents = read_bundle(settings.bundle if (settings.bundle / MANIFEST).exists() else SHIPPED)
    origin = {name: value for name, value in contents.training_data.items() if name != "detectors"}

    def run(folder: Path, earlier: Earlier) -> Figures:
        write_draft(folder, contents.recogniser, contents.delay_steps)
        return origin

    return Stage("export", lambda: (hashlib.sha256(contents.recogniser).digest(), origin), run)


def _listener(path: Path | None) -> bytes:
    """A listener's file, checked now, as its stage may be hours away."""
    shipped = read_bundle(SHIPPED).detectors["default"].listener or b""
    if path is None:
        return shipped
    with contextlib.suppress(OSError, zipfile.BadZipFile), zipfile.ZipFile(path) as file:
        if {f"{name}.npy" for name in load_weights(io.BytesIO(shipped))} <= set(file.namelist()):
            return path.read_bytes()
    raise PipelineError(f"{path}: not a hardened listener; `earwitness-lab listener` trains one")


def _deciders(subject: Subject, own: Sequence[Case], settings: Settings) -> dict[str, FittedDetector]:
    """The second opinion's detectors: fitted to `--transcribed` or to the run's own clips, or else kept."""
    cases = load_cases(settings.transcribed) if settings.transcribed else own
    if fitted := fit_second_opinion(subject.guard, cases, settings.run / "cache"):
        return fitted
    if settings.transcribed:
        raise PipelineError(f"--transcribed needs at least {LEAST_CLIPS} clips")
    say(f"The second opinion's detectors are kept: a fit takes {LEAST_CLIPS} clips; see --transcribed")
    known = dict(read_bundle(SHIPPED).detectors)
    if not own and (settings.bundle / MANIFEST).exists():
        known |= read_bundle(settings.bundle).detectors
    return {name: known[name] for name in DECIDERS}


def detector_stage(settings: Settings) -> Stage:
    """Fit every detector to the exported recogniser."""
    listener = _listener(settings.listener)

    def run(folder: Path, earlier: Earlier) -> Figures:
        subject, cases = Subject(earlier["export"].folder), cases_of(earlier, settings)
        try:
            detectors = fit_detectors(subject.guard, cases, settings.run / "cache", listener)
        except EarwitnessError as error:
            if (cer := earlier["export"].figures.get("float", {}).get("cer", 0)) < _DEAF_CER:
                raise
            raise PipelineError(
                f"{error}. The recogniser hears almost nothing yet (CER {cer:.0%}), so first raise --steps"
            ) from error
        detectors |= _deciders(subject, cases if "attacks" in earlier else [], settings)
        contents = dataclasses.replace(
            read_bundle(subject.folder / DRAFT), detectors=detectors, rehearsal=settings.scale.rehearsal
        )
        write_bundle(folder / _FITTED, contents)
        return {
            "genuine": Counter(case.source or "corpus" for case in cases if case.family is None),
            "attacks": Counter(case.family for case in cases if case.family),
        }

    code = fit_detectors.__module__, fit_second_opinion.__module__
    return Stage(
        "detectors",
        lambda: (data_state([*settings.data, *settings.transcribed]), source_of(*code), listener),
        run,
    )


def report_stage(settings: Settings) -> Stage:
    """Judge held-out clips with the new bundle. Only then does it replace the one before."""

    def run(folder: Path, earlier: Earlier) -> Figures:
        subject, fitted = Subject(earlier["export"].folder), earlier["detectors"].folder / _FITTED
        cases = [case for case in with_conditions(cases_of(earlier, settings)) if case.fold == CALIBRATION]
        figures = report.detection_figures(report.judge(subject.open(fitted), cases), len(cases))
        about = {"rehearsal": settings.scale.rehearsal, "tested_on": _TESTED_ON}
        brief = finish_report(folder, about | figures, earlier, cases_of(earlier, settings))
        if not subject.on_host:
            trained = {
                name: earlier[name].figures for name in ("corpus", "recogniser", "export") if name in earlier
            }
            origin = trained if "corpus" in earlier else trained["export"]
            contents = dataclasses.replace(
                read_bundle(fitted),
                training_data=origin | {"detectors": earlier["detectors"].figures},
                figures={
                    "clips": brief["clips"],
                    **{name: each["all"] for name, each in brief["detectors"].items()},
                },
            )
            write_bundle(folder / _FITTED, contents)
        return brief

    def publish(done: Done) -> None:
        publish_report(done, settings)
        if not (done.folder / _FITTED).exists():
            say("No bundle: this preset can't stream, so it runs on the host only")
            return
        bundle = write_bundle(settings.bundle, read_bundle(done.folder / _FITTED))
        say(
            f"Bundle: {bundle.folder}"
            + (" (a rehearsal: don't deploy it)" if bundle.manifest.rehearsal else "")
        )

    return Stage("report", lambda: source_of(report_page.__name__), run, publish)

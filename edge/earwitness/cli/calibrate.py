"""Measure false rejections on your own genuine recordings, and propose a threshold with what it costs."""

import argparse
import dataclasses
import functools
import json
from collections import Counter
from contextlib import closing
from pathlib import Path

from earwitness.audio.files import stream_audio
from earwitness.audio.folders import audio_files_in
from earwitness.cli.daemon_options import add_config_option
from earwitness.cli.main import EXIT_ERROR, printable, report_error
from earwitness.cli.options import add_guard_options, guard_from
from earwitness.cli.parallel import map_on_cores, usable_cores
from earwitness.errors import AudioError, EarwitnessError
from earwitness.guard import Guard
from earwitness.service.calibration import Choice, choice_at, enough_to_lower, propose
from earwitness.service.config import Config, load_config
from earwitness.service.listen.loop import Loop
from earwitness.service.outcome import Outcome
from earwitness.service.settings import require_within
from earwitness.verdict import Verdict

EXIT_NO_PROPOSAL = 1


@dataclasses.dataclass
class _Findings:
    files: int = 0
    scores: list[float] = dataclasses.field(default_factory=list)  # of each utterance that was judged
    not_judged: Counter[str] = dataclasses.field(default_factory=Counter)  # by reason
    rejected: list[str] = dataclasses.field(default_factory=list)  # where
    errors: int = 0

    @property
    def utterances(self) -> int:
        return len(self.scores)

    @property
    def reasons(self) -> str:
        return ", ".join(f"{count} {reason}" for reason, count in self.not_judged.items())


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "folder", type=Path, metavar="FOLDER", help="genuine speech, from the device in its room"
    )
    parser.add_argument(
        "--target", type=float, default=1.0, metavar="PERCENT", help="false rejections to allow (default: 1)"
    )
    parser.add_argument("--json", action="store_true", help="print one JSON object")
    add_config_option(parser)
    add_guard_options(parser)


def _hear(guard: Guard, config: Config, file: Path) -> list[Outcome] | AudioError:
    """Each utterance's outcome, cut as the daemon would cut it."""
    try:
        return list(
            Loop(guard, config.utterances, strict_s=0).hear(stream_audio(file, config.microphone.channel))
        )
    except AudioError as error:
        return error


def _other_objector(guard: Guard, verdict: Verdict) -> str | None:
    """A detector that refuses the utterance, and that the threshold doesn't move."""
    if not verdict.evidence.keys() >= set(guard.detector.spec.features):
        return "agreement"  # it refused before the gate measured anything
    findings = guard.gate.findings(verdict.evidence, guard.claimant.kind)
    return next((name for name, each in findings.items() if name != "attack" and each.objects), None)


def _gather(guard: Guard, config: Config, files: list[Path]) -> _Findings:
    found = _Findings()
    with closing(map_on_cores(functools.partial(_hear, guard, config), files, usable_cores())) as heard:
        for file, utterances in zip(files, heard, strict=True):
            if isinstance(utterances, AudioError):
                report_error(utterances)
                found.errors += 1
                continue
            found.files += 1
            found.not_judged.update([] if utterances else ["no-speech"])
            for outcome in utterances:
                verdict = outcome.verdict
                if not verdict or not (
                    verdict.genuine or verdict.narrowly_vetoed or verdict.reason == "adversarial"
                ):
                    found.not_judged[outcome.reason] += 1
                elif other := _other_objector(guard, verdict):
                    found.not_judged[f"refused by the {other} detector"] += 1
                else:
                    found.scores.append(verdict.score)
                    if outcome.reason == "adversarial":
                        found.rejected.append(f"{file} at {outcome.start_s:.1f} s")
    return found


def _report(found: _Findings, choices: dict[str, Choice], target: float) -> list[str]:
    lines = [f"Judged {found.utterances} utterances in {found.files} files."]
    if found.not_judged:
        lines.append(f"Not judged, whatever the threshold: {found.reasons}.")
    lines += [f"Rejected: {place}" for place in found.rejected]
    rows = [("", list(choices)), ("Threshold", [f"{choice.threshold:.4g}" for choice in choices.values()])]
    rows.append(("False rejections", [f"{choice.rejected:.1%}" for choice in choices.values()]))
    for family in choices["present"].caught:
        rows.append(
            (f"Attacks caught: {family}", [f"{choice.caught[family]:.1%}" for choice in choices.values()])
        )
    lines += ["", *(f"{label:<30}" + "".join(f"{cell:>10}" for cell in cells) for label, cells in rows), ""]
    if "proposed" not in choices:
        lines.append(
            f"No threshold rejects at most {target:.1%} and still stops attacks. "
            "Listen to the rejected files, and check the microphone with `earwitness doctor`."
        )
    elif choices["proposed"].threshold == choices["present"].threshold:
        lines.append("Keep the present threshold.")
    else:
        lines.append(f"To use it, put `threshold = {choices['proposed'].threshold:.4g}` under [guard].")
    if found.utterances < enough_to_lower(target):
        lines.append(f"It takes {enough_to_lower(target)} utterances to show a rate as low as {target:.1%}.")
    return lines


def run(args: argparse.Namespace) -> int:
    require_within("--target", args.target, 0.1, 50)
    target, config = args.target / 100, load_config(args.config)
    files = audio_files_in(args.folder)
    guard = guard_from(args, **config.guard.keywords())
    found = _gather(guard, config, files)
    if not found.scores:
        wanted = "a command of the grammar" if guard.grammar else "speech"
        raise EarwitnessError(
            f"{args.folder}: no recording holds {wanted} that a threshold decides, "
            f"so there is nothing to measure ({found.reasons or 'no file could be read'})"
        )
    kind = guard.claimant.kind
    present = guard.threshold(kind)
    proposed = propose(found.scores, found.utterances, target, present, guard.threshold(kind, strict=True))
    attacks = guard.detector.spec.calibrations[kind].attack_scores
    thresholds = {"present": present, "proposed": proposed}
    choices = {
        name: choice_at(at, found.scores, attacks) for name, at in thresholds.items() if at is not None
    }
    if args.json:
        counts = {"files": found.files, "utterances": found.utterances, "not_judged": found.not_judged}
        shares = {"proposed": None} | {name: dataclasses.asdict(choice) for name, choice in choices.items()}
        print(json.dumps({**counts, "rejected": found.rejected, **shares}))
    else:
        print("\n".join(map(printable, _report(found, choices, target))))
    return EXIT_ERROR if found.errors else EXIT_NO_PROPOSAL if proposed is None else 0

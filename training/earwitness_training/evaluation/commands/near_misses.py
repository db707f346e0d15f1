"""How often speech becomes the right command, and how often it becomes one that wasn't said."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from random import Random
from typing import Annotated

from rapidfuzz.distance import Levenshtein
from tqdm import tqdm

from earwitness import Guard, Verdict
from earwitness.bundle import Bundle
from earwitness.shipped import HOME_GRAMMAR
from earwitness_training import options
from earwitness_training.data.cases import SYNTHETIC, Case, load_cases, voice_of
from earwitness_training.data.folders import Data
from earwitness_training.data.misquotes import Misquoter, says_the_same
from earwitness_training.data.splits import CALIBRATION
from earwitness_training.detectors.trials import grammar_file, with_siblings
from earwitness_training.evaluation.tables import Count, Table

_SHORT_WORDS = 5
_KINDS = ("a word or two shared", "sound changed", "word replaced", "number changed", "words left out")


def held_out(cases: Sequence[Case]) -> list[Case]:
    """The transcribed clips that the second opinion isn't fitted to, in a fixed random order."""
    chosen = (case for case in cases if case.family is None and case.text and case.fold == CALIBRATION)
    return sorted(chosen, key=lambda case: case.seed)


def _under(bundle: Bundle, case: Case, sentences: Sequence[str]) -> Verdict:
    with grammar_file(sentences) as grammar:
        return Guard(model=bundle, commands=grammar, seed=0).check(case.samples())


def _short_sentences(
    bundle: Bundle, cases: Sequence[Case], misquoter: Misquoter, most: int
) -> Iterator[Table]:
    by_voice, passed = defaultdict[str, list[Case]](list), defaultdict[str, list[bool]](list)
    for case in cases:
        if case.source != SYNTHETIC and len(case.text.split()) <= _SHORT_WORDS:
            by_voice[voice_of(case)].append(case)
    rows = []
    for voice, group in sorted(by_voice.items()):
        verdicts = []
        for case in tqdm(group[:most], voice, disable=None):
            random = Random(case.seed)
            verdicts.append(_under(bundle, case, with_siblings(misquoter, random, case.text, case.text)))
            for kind in _KINDS:
                if wrong := misquoter.misquote(random, case.text, kind):
                    passed[kind].append(_under(bundle, case, [wrong]).genuine)
        right = [each.slots.get("text") == case.text for each, case in zip(verdicts, group, strict=False)]
        accepted = [each.genuine for each in verdicts]
        rows.append(
            [
                voice,
                Count.of(a and r for a, r in zip(accepted, right, strict=True)),
                Count.of(a and not r for a, r in zip(accepted, right, strict=True)),
                Count.of(each.reason == "adversarial" for each in verdicts),
            ]
        )
    header = ["Speakers", "Accepted and right", "Accepted but wrong", "Called an attack"]
    note = "Each sentence is in a grammar of its own, beside up to 16 that differ from it by a word or more."
    yield Table(f"Real sentences of up to {_SHORT_WORDS} words, as commands", header, rows, note)
    yield Table(
        "The same speech, under a grammar that only nearly has it",
        ["The command, beside what was said", "Accepted"],
        [[kind.capitalize(), Count.of(passed[kind])] for kind in _KINDS],
    )


def _default_grammar(bundle: Bundle, cases: Sequence[Case]) -> Table:
    guard = Guard(model=bundle, commands=HOME_GRAMMAR, seed=0)
    assert guard.grammar
    commands = [each.sentence.split() for each in guard.grammar.sample(5000)]
    outcomes = defaultdict[str, list[tuple[bool, bool, bool]]](list)
    for case in tqdm(cases, "Default grammar", disable=None):
        verdict, meant = guard.check(case.samples()), guard.grammar.parse(case.text)
        right = bool(meant and (meant.intent, meant.slots) == (verdict.intent, verdict.slots))
        if meant:
            kind = "Its commands"
        elif verdict.genuine and says_the_same(case.text, verdict.transcript):
            continue
        elif case.source == SYNTHETIC and any(
            Levenshtein.distance(case.text.split(), c, score_cutoff=1) < 2 for c in commands
        ):
            kind = "One sound or word from a command"
        else:
            kind = "Other talk"
        voices = "synthetic" if case.source == SYNTHETIC else "real"
        outcome = verdict.genuine and right, verdict.genuine and not right, verdict.reason == "adversarial"
        outcomes[f"{kind}, {voices} voices"].append(outcome)
    rows = [[name, *map(Count.of, zip(*each, strict=True))] for name, each in sorted(outcomes.items())]
    return Table(
        "The default grammar", ["Said", "Accepted and right", "Accepted but wrong", "Called an attack"], rows
    )


def run(
    data: Data,
    bundle: Bundle,
    *,
    clips: Annotated[
        int, "at most this many short sentences for each kind of speaker", options.at_least(1)
    ] = 150,
) -> Iterator[Table]:
    """Through `Guard.check`, on the speakers that the fit holds out, or its held-out sentences where the
    voice is synthetic or unknown. A command that needs confirmation counts as accepted. "Familiar" clips
    are among those that Deep Speech was trained on, so their figures are better than a stranger's would be.
    """
    cases = load_cases(data.folders)
    misquoter = Misquoter(case.text for case in cases if case.text)
    yield from _short_sentences(bundle, held_out(cases), misquoter, clips)
    yield _default_grammar(bundle, held_out(cases))

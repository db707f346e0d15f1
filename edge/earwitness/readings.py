"""Making sure that a verdict on a file holds however another program makes mono of it.

An attack is too faint to tell from the difference between two microphones, so each reading is listened to.
"""

import hashlib
from collections.abc import Callable
from typing import NamedTuple, Protocol

from earwitness import ctc
from earwitness.arrays import Floats
from earwitness.audio.containers import ambiguous
from earwitness.audio.recording import Reading, Recording
from earwitness.claims.claimant import Claim, Refusal
from earwitness.detection.hearing import Hearing
from earwitness.detection.likeness import same_sound
from earwitness.errors import AudioError
from earwitness.verdict import Verdict

_LEAST_LETTERS = 3  # the recogniser finds one or two in any knock or hum


class _Utterance(Protocol):
    """What is needed here of `guard.Utterance`."""

    def feed(self, samples: Floats) -> None: ...
    def hearing(self) -> Hearing: ...
    def propose(self) -> Claim | Refusal: ...
    def judge(self, claim: Claim) -> Verdict: ...
    def finish(self, claim: str) -> Verdict: ...


class Judged(NamedTuple):
    """What is kept of the mix. A minute's `Utterance` holds 80 MB, so only one may live at a time."""

    verdict: Verdict
    own_words: str  # what the guard would claim by itself
    energy: Floats  # [frames, BANDS]

    @classmethod
    def of(cls, utterance: _Utterance, verdict: Verdict, recording: Recording) -> "Judged":
        """Without another reading to compare them with, no more words are proposed."""
        own_words = utterance.propose().text if recording.has_readings else ""
        raw = utterance.hearing().raw
        return cls(verdict, own_words, raw.energy[: max(1, raw.clip_frames)])


def _fingerprint(samples: Floats) -> bytes:
    return hashlib.sha256(samples.tobytes()).digest()


def _contradiction(verdict: Verdict, other: _Utterance, claim: Claim) -> str | None:
    """Why a reading that makes `claim` doesn't bear out a verdict that passed."""
    own = other.judge(claim)
    if own.reason == "adversarial":
        return "holds an attack"
    if own.narrowly_vetoed:
        return "holds words that the veto refuses"
    if claim.command and (own.intent, own.slots) != (verdict.intent, verdict.slots):
        return "holds another command"
    if verdict.kind == "external" and not other.finish(verdict.transcript).genuine:
        return "doesn't say the claim"
    return None


def _objection(judged: Judged, other: _Utterance, reading: Reading) -> str | None:
    other.feed(reading.samples)
    raw = other.hearing().raw
    words, proposed = ctc.greedy(raw.log_probs), other.propose()
    # An attack's words need not be in our grammar to be obeyed elsewhere.
    claim = proposed if isinstance(proposed, Claim) else Claim("transcript", words, words)
    if claim.text == judged.own_words or (not claim.command and len(words) < _LEAST_LETTERS):
        return None
    if judged.verdict.genuine and (contradiction := _contradiction(judged.verdict, other, claim)):
        return contradiction
    if reading.of_channels and not same_sound(judged.energy, raw.energy[: len(judged.energy)]):
        return "says something that the rest doesn't"
    return None


def _refusal(recording: Recording, reading: Reading, objection: str) -> AudioError:
    if not reading.of_channels:
        return AudioError(f"{recording.name}: {ambiguous(f'{reading.name} {objection}')}")
    return AudioError(
        f"{recording.name}: its channels differ: {reading.name} {objection}; "
        "choose the one that you will use, with --channel"
    )


def require_same_speech(begin: Callable[[], _Utterance], recording: Recording, judged: Judged) -> None:
    """Raise `AudioError` if a reading says something else than the mix."""
    if recording.looks_compressed and judged.verdict.genuine:
        raise AudioError(f"{recording.name}: {ambiguous('seems to have compressed audio among its samples')}")
    heard: set[bytes] = set()
    for reading in recording.readings():
        heard = heard or {_fingerprint(recording.mono())}
        if not reading.samples.any() or (fingerprint := _fingerprint(reading.samples)) in heard:
            continue
        heard.add(fingerprint)
        if objection := _objection(judged, begin(), reading):
            raise _refusal(recording, reading, objection)

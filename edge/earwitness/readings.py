"""Making sure that a verdict on a file holds however another program makes mono of it.

An attack is too faint to tell from the difference between two microphones, so each reading is listened to.
"""

import hashlib
from collections.abc import Callable
from typing import Protocol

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


def _fingerprint(samples: Floats) -> bytes:
    return hashlib.sha256(samples.tobytes()).digest()


def _objection(judged: _Utterance, verdict: Verdict, other: _Utterance, same_length: bool) -> str | None:
    ours, theirs = judged.hearing().raw, other.hearing().raw
    words, proposed = ctc.greedy(theirs.log_probs), other.propose()
    # An attack's words need not be in our grammar to be obeyed elsewhere.
    claim = proposed if isinstance(proposed, Claim) else Claim("transcript", words, words)
    if claim.text == judged.propose().text or (not claim.command and len(words) < _LEAST_LETTERS):
        return None
    if verdict.genuine:
        own = other.judge(claim)
        if own.reason == "adversarial":
            return "holds an attack"
        if claim.command and (own.intent, own.slots) != (verdict.intent, verdict.slots):
            return "holds another command"
        if verdict.kind == "external" and not other.finish(verdict.transcript).genuine:
            return "doesn't say the claim"
    frames = max(1, ours.clip_frames)
    if same_length and not same_sound(ours.energy[:frames], theirs.energy[:frames]):
        return "says something that the rest doesn't"
    return None


def _refusal(recording: Recording, reading: Reading, objection: str) -> AudioError:
    if not reading.of_channels:
        return AudioError(f"{recording.name}: {ambiguous(f'{reading.name} {objection}')}")
    return AudioError(
        f"{recording.name}: its channels differ: {reading.name} {objection}; "
        "choose the one that you will use, with --channel"
    )


def require_same_speech(
    begin: Callable[[], _Utterance], recording: Recording, judged: _Utterance, verdict: Verdict
) -> None:
    """Raise `AudioError` if a reading says something else than the mix that `judged` was fed."""
    if recording.looks_compressed and verdict.genuine:
        raise AudioError(f"{recording.name}: {ambiguous('seems to have compressed audio among its samples')}")
    heard: set[bytes] = set()
    for reading in recording.readings():
        heard = heard or {_fingerprint(recording.mono())}
        if not reading.samples.any() or (fingerprint := _fingerprint(reading.samples)) in heard:
            continue
        heard.add(fingerprint)
        other = begin()
        other.feed(reading.samples)
        if objection := _objection(judged, verdict, other, reading.of_channels):
            raise _refusal(recording, reading, objection)

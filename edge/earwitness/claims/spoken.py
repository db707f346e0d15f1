"""Another recogniser's transcript, turned into the words that our recogniser should have heard."""

import re

import numpy as np

from earwitness import ctc
from earwitness.arrays import Floats
from earwitness.ctc.trellis import Trellis, letter_odds
from earwitness.errors import EarwitnessError
from earwitness.text.spelling import MAX_CLAIM_CHARACTERS, Unspeakable, readings

# The commonest words, in commands, of other languages that use our letters. None is everyday English.
_FOREIGN = """der das den dem und ist nicht ein eine einen bitte mach mache schalte licht auf im wie ich
    le les une est dans du pas je vous ouvre ouvrez ferme allume éteins lumière porte
    el las una por que qué abre cierra enciende apaga luz puerta
    il lo gli della che apri chiudi accendi spegni luce porta
    het een niet zet aan uit deur doe não uma liga ligue desliga abra
    och är på ikke inte och tänd nie jest włącz otwórz drzwi buka pintu"""
_ENGLISH = """the and of to is it for you my what that this with at on off up down from are was i he she
    they we play turn set open close call start stop add find tell show how who please"""
_FOREIGN_WORDS, _ENGLISH_WORDS = frozenset(_FOREIGN.split()), frozenset(_ENGLISH.split())
_UNUSUAL_LETTER = re.compile(r"[^\x00-\x7féèïñ]")  # those four are common in English loan words


class UnreadableClaim(EarwitnessError, ValueError):
    """A claim that an English recogniser can't judge."""


def _looks_foreign(claim: str) -> bool:
    """Whether a claim shows more signs of another language than of English.

    This only names the reason for a refusal: a foreign claim that slips through is still judged as written.
    """
    words = re.findall(r"[^\W\d_]+", claim.lower())
    foreign = sum(word in _FOREIGN_WORDS or bool(_UNUSUAL_LETTER.search(word)) for word in words)
    return foreign > sum(word in _ENGLISH_WORDS for word in words) and foreign >= len(words) / 4


def spoken_form(claim: str, log_probs: Floats) -> str:
    """The way of saying `claim` that best fits [steps, CLASSES], in the CTC alphabet. It is never empty.

    Raises `UnreadableClaim` if any of the claim has no English reading, or if it can't fit in the audio.
    """
    if len(claim) > MAX_CLAIM_CHARACTERS:
        raise UnreadableClaim(f"the claim is longer than the limit of {MAX_CLAIM_CHARACTERS} characters")
    try:
        pieces = readings(claim)
    except Unspeakable as error:
        raise UnreadableClaim(f"the claim can't be judged: {error}") from error
    if not pieces:
        raise UnreadableClaim("the claim has no words")
    if _looks_foreign(claim):
        raise UnreadableClaim("the claim isn't English, which is the only language that can be judged")
    spoken = " ".join(_likeliest(pieces, log_probs))
    if ctc.steps_needed(spoken) > len(log_probs):
        raise UnreadableClaim("the claim has more words than could be said in the length of the audio")
    return spoken


def _likeliest(pieces: list[tuple[str, ...]], log_probs: Floats) -> list[str]:
    """One way from each piece, such that together they score best."""
    if all(len(ways) == 1 for ways in pieces) or len(pieces) > len(log_probs):
        return [ways[0] for ways in pieces]
    odds = letter_odds(log_probs)
    forwards, backwards = Trellis(odds), Trellis(odds[:, ::-1])
    first = next(at for at, ways in enumerate(pieces) if len(ways) > 1)
    remainders = [backwards.silence]
    for ways in pieces[:first:-1]:
        remainders.append(np.max([backwards.extend(remainders[-1], way[::-1]) for way in ways], axis=0))
    chosen = [ways[0] for ways in pieces[:first]]
    so_far = forwards.extend(forwards.silence, "".join(chosen))
    for ways in pieces[first:]:
        tried = np.array([forwards.extend(so_far, way) for way in ways])
        best = int((tried + remainders.pop()[::-1]).max(axis=1).argmax())
        chosen.append(ways[best])
        so_far = tried[best]
    return chosen

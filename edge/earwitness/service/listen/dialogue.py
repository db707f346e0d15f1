"""The listening loop with a challenge after each risky or doubtful command. No threads, clock or I/O."""

from collections.abc import Callable
from dataclasses import dataclass, replace

from earwitness import ctc
from earwitness.arrays import Floats
from earwitness.audio.tape import Tape
from earwitness.audio.utterances import Cut, Cutter, Timing
from earwitness.claims.claimant import Claim
from earwitness.guard import Utterance
from earwitness.service.challenge.answers import hear_answer
from earwitness.service.challenge.clips import holds_prompt
from earwitness.service.challenge.words import DOUBTFUL_WORDS, RISKY_WORDS, Words, draw
from earwitness.service.listen.loop import MAX_LAG_S, Loop
from earwitness.service.outcome import Challenge, Outcome, Result
from earwitness.verdict import Verdict

BEGIN_WITHIN_S, END_WITHIN_S = 5.0, 12.0  # of the prompt's end
_RESUME_WITHIN_S = 1.5  # of the pause that would have ended an answer, if words are still missing
_LONGEST_S = 40.0  # from the command, however long the loudspeaker goes on
_FRESH_S = 4.0  # the pause that ends a command, and the time to find that there is no loudspeaker
_GOES_ON_DB = 10.0  # speech this near an answer's level, after it, is more of it
_TIMING = Timing(end_silence_ms=1300, unfinished_ms=0)  # people pause between words that make no sentence


@dataclass
class _Question:
    """A challenge that is open. Times are the stream's."""

    command: Outcome
    verdict: Verdict  # the command's, as the guard gave it
    words: Words
    tape: Tape  # it knows the room from before the command, and never gets the prompt
    prompt_ended_s: float
    cutter: Cutter | None = None
    reply_start: int = 0  # the first frame that may belong to the answer
    paused_s: float | None = None  # when an answer proved to be unfinished


class Dialogue:
    """Takes the loop's place. `ask` begins to speak a prompt, and returns at once."""

    def __init__(self, loop: Loop, ask: Callable[[Words], None]) -> None:
        self._loop, self._ask = loop, ask
        self._throttle = loop.session.throttle
        self._open: _Question | None = None

    @property
    def idle(self) -> bool:
        """Whether the next blocks are in no hurry."""
        return self._open is None and self._loop.idle

    def feed(
        self, samples: Floats, lag_s: float | None = None, *, loudspeaker: bool = False, can_ask: bool = True
    ) -> list[Outcome]:
        """As `Loop.feed`. `loudspeaker` must be true for every block that may hold a part of the prompt."""
        if self._open is None:
            outcomes = self._loop.feed(samples, lag_s, loudspeaker=loudspeaker)
            return [self.question(each) for each in outcomes] if can_ask else outcomes
        self._loop.skip(len(samples))
        if (lag_s or 0) > MAX_LAG_S or self._loop.seconds > self._open.command.end_s + _LONGEST_S:
            return self._fail("interrupted")
        if loudspeaker:
            self._open.prompt_ended_s, self._open.cutter = self._loop.seconds, None
            return []
        return self._listen(self._open, samples)

    def gap(self) -> list[Outcome]:
        """As `Loop.gap`. It ends an open challenge, as nobody knows how much time has passed."""
        self._loop.gap()
        return self._fail("interrupted")

    def close(self, can_ask: bool = False) -> list[Outcome]:
        """As `Loop.close`."""
        return self._fail("interrupted") + self._unasked(self._loop.close(), can_ask)

    def break_off(self) -> list[Outcome]:
        """As `Loop.break_off`."""
        return self._fail("interrupted") + self._loop.break_off()

    def unspoken(self, can_ask: bool) -> list[Outcome]:
        """The prompt failed. On a device that can't ask at all, what was only doubtful passes."""
        if self._open is None:
            return []
        fresh = self._loop.seconds < self._open.command.end_s + _FRESH_S
        if self._open.verdict.accepted and fresh and not can_ask:
            return [self._end("unspoken", self._open.verdict)]
        return [self._end("unspoken", _held(self._open.verdict))]

    def _unasked(self, outcomes: list[Outcome], can_ask: bool) -> list[Outcome]:
        """Ending a live stream is no way round a question."""
        return [_withheld(each) if can_ask and _length(each) else each for each in outcomes]

    def question(self, outcome: Outcome) -> Outcome:
        """Ask about a command if it calls for that, and return what is to be published of it now."""
        if not (outcome.verdict and (count := _length(outcome))):
            return outcome
        held, failures = _withheld(outcome), self._throttle.failures
        if self._open or (self._throttle.wait_s > 0):
            return replace(held, challenge=Challenge("throttled", failures, round(self._throttle.wait_s, 1)))
        words = draw(count)
        self._open = _Question(outcome, outcome.verdict, words, self._loop.hand_over(), self._loop.seconds)
        self._ask(words)
        # The words stay out of every output until they are of no use.
        return replace(held, challenge=Challenge("asked", failures))

    def _listen(self, question: _Question, samples: Floats) -> list[Outcome]:
        if question.cutter is None:
            question.cutter = Cutter(question.tape, _TIMING)
            question.cutter.begin_at(question.tape.end)
            question.reply_start = question.tape.end
        question.tape.add(samples)
        for cut in question.cutter.advance(question.tape.end):
            if outcomes := self._judge(question, cut):
                return outcomes
        due_s = question.prompt_ended_s + END_WITHIN_S
        if not question.cutter.current:
            begun = question.paused_s is not None
            due_s = min(
                due_s,
                (question.paused_s or question.prompt_ended_s)
                + (_RESUME_WITHIN_S if begun else BEGIN_WITHIN_S),
            )
        if self._loop.seconds <= due_s:
            return []
        if question.paused_s is None:
            return self._fail("absent")
        return ([] if question.cutter.current else self._hear_whole(question)) or self._fail("wrong")

    def _judge(self, question: _Question, cut: Cut) -> list[Outcome]:
        """The first reply that is long enough is the one guess, and ends the challenge."""
        tape = question.tape
        samples = tape.samples(cut.start, cut.stop)
        if cut.flaw or holds_prompt(samples):
            question.reply_start = cut.stop
            return []
        if any(level_db > cut.level_db - _GOES_ON_DB for level_db in tape.speech_db(cut.stop, tape.end)):
            question.paused_s = self._loop.seconds
            return []
        return self._hear(question, samples) if question.paused_s is None else self._hear_whole(question)

    def _hear_whole(self, question: _Question) -> list[Outcome]:
        """The cutter can miss a soft word, so what seemed too short is heard with all that surrounds it.

        That waits for a further pause: the missed word may have come just now, with another to follow.
        """
        whole = question.tape.samples(question.reply_start, question.tape.end)
        return self._fail("wrong") if holds_prompt(whole) else self._hear(question, whole)

    def _hear(self, question: _Question, reply: Floats) -> list[Outcome]:
        utterance = self._loop.session.guard.begin(woken=True)
        utterance.feed(reply)
        if not ctc.greedy(log_probs := utterance.hearing().raw.log_probs):
            return []
        heard = hear_answer(reply, log_probs, len(question.words))
        if heard == question.words:
            return self._gate(question, utterance, reply)
        if heard != "fewer":
            return self._fail("wrong", heard if isinstance(heard, tuple) else None)
        question.paused_s = self._loop.seconds
        return []

    def _gate(self, question: _Question, utterance: Utterance, samples: Floats) -> list[Outcome]:
        session, heard = self._loop.session, question.words
        text = " ".join(heard)
        answer = session.record(session.weigh(utterance, Claim("command", text, text)))
        if answer.narrowly_vetoed:
            return self._fail("wrong")
        if not answer.genuine:
            self._throttle.fail()
            attack = replace(question.verdict, accepted=False, reason="adversarial", score=answer.score)
            return [replace(self._end("adversarial", attack, heard, answer.score), blocks=[samples])]
        # A short answer is guessed too easily to clear the count that guards the long ones.
        if len(heard) == RISKY_WORDS:
            self._throttle.succeed()
        return [
            self._end(
                "confirmed", replace(question.verdict, accepted=True, reason="accepted"), heard, answer.score
            )
        ]

    def _fail(self, result: Result, heard: Words | None = None) -> list[Outcome]:
        if self._open is None:
            return []
        self._throttle.fail()
        return [self._end(result, _held(self._open.verdict), heard)]

    def _end(
        self, result: Result, verdict: Verdict, heard: Words | None = None, score: float | None = None
    ) -> Outcome:
        question, self._open = self._open, None
        assert question
        self._loop.gap()  # so that the rest of a sentence isn't taken for a whole one
        wait_s = round(self._throttle.wait_s, 1)
        challenge = Challenge(result, self._throttle.failures, wait_s, question.words, heard, score)
        reason = "unconfirmed" if verdict.reason == "needs-confirmation" else verdict.reason
        return Outcome(question.command.start_s, self._loop.seconds, reason, verdict, challenge=challenge)


def _length(outcome: Outcome) -> int:
    """How many words it calls for, which is none for most."""
    if outcome.reason == "needs-confirmation":
        return RISKY_WORDS
    verdict = outcome.verdict
    return DOUBTFUL_WORDS if verdict and verdict.accepted and verdict.intent and verdict.doubtful else 0


def _held(verdict: Verdict) -> Verdict:
    return replace(verdict, accepted=False, reason="needs-confirmation")


def _withheld(outcome: Outcome) -> Outcome:
    return replace(outcome, reason="needs-confirmation", verdict=outcome.verdict and _held(outcome.verdict))

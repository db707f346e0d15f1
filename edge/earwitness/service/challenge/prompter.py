"""Speaking a challenge aloud while the daemon goes on reading its microphone."""

import json
import logging
import math
import subprocess
import threading
import time

from earwitness.audio import playback
from earwitness.service.challenge.clips import OPENING, spoken_prompt
from earwitness.service.challenge.words import Words
from earwitness.service.config import PromptSettings
from earwitness.service.outputs.courier import OutputError
from earwitness.service.outputs.program import Runner

LONGEST_PROMPT_S = 20.0
_LOOK_AGAIN_S = 30.0  # for a loudspeaker

log = logging.getLogger(__name__)


def prompt_text(words: Words) -> str:
    """With other words at both ends, so that whatever late part of it holds the whole answer is too long."""
    return f"{OPENING.capitalize()}: {', '.join(words)}. Your turn."


class Prompter:
    """Runs the user's program, or our own player. All times are by time.monotonic."""

    def __init__(self, settings: PromptSettings) -> None:
        self._settings = settings
        self._runner = Runner("prompt.command", settings.command or playback.player(settings.device))
        self._ended_at = self._missed_at = -math.inf
        self._has_spoken = False
        self._failure: OutputError | None = None

    @property
    def able(self) -> bool:
        """Whether it may ask, and has not just found itself without a loudspeaker."""
        return self._settings.ask and time.monotonic() > self._missed_at + _LOOK_AGAIN_S

    def ask(self, words: Words) -> None:
        """Begin to speak."""
        self._ended_at = math.inf
        threading.Thread(target=self._work, args=(words,), name="prompt", daemon=True).start()

    def talked_since(self, moment: float) -> bool:
        """Whether it spoke at any time from then until now. Raises `OutputError` once for a failure."""
        talked = self._ended_at > moment  # read first, as a failure is noted before the end
        if failure := self._failure:
            self._failure = None
            raise failure
        return talked

    def speak(self, words: Words) -> None:
        """Return when it has been said, or raise `OutputError`."""
        if self._settings.command:
            line = json.dumps({"words": words, "text": prompt_text(words)}) + "\n"
            self._runner.run(line.encode(), LONGEST_PROMPT_S)
        else:
            self._play(words)
        self._has_spoken = True

    def close(self) -> None:
        """Fall silent."""
        self._runner.close()

    def _play(self, words: Words) -> None:
        try:
            # ALSA complains of every device that it doesn't find.
            self._runner.run(spoken_prompt(words).tobytes(), LONGEST_PROMPT_S, log=subprocess.DEVNULL)
        except OutputError:
            name = self._settings.device
            if not (self._has_spoken or name):
                self._missed_at = time.monotonic()
                raise OutputError("there is no loudspeaker; plug one in, or set prompt.command") from None
            which = f"the loudspeaker {name!r}" if name else "the default loudspeaker"
            raise OutputError(f"{which} is absent or busy; check prompt.device against `aplay -l`") from None

    def _work(self, words: Words) -> None:
        try:
            self.speak(words)
        except OutputError as error:
            self._failure = error
        else:
            log.info("listening for the answer")
        self._ended_at = time.monotonic()

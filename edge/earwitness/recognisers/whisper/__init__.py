"""The second opinion: OpenAI's whisper-tiny.en, which scores texts against audio and transcribes it."""

from earwitness.recognisers.whisper.hearing import Hearing
from earwitness.recognisers.whisper.recogniser import Whisper, load_whisper
from earwitness.recognisers.whisper.scored import Scored

__all__ = ["Hearing", "Scored", "Whisper", "load_whisper"]

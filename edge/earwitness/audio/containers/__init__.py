"""The file formats, each checked for audio that libsndfile would leave out and another decoder would play."""

from earwitness.errors import AudioError


def ambiguous(cause: str) -> AudioError:
    """The refusal of a file that decoders read differently."""
    return AudioError(
        f"{cause}, so decoders would hear different things; "
        "convert it, as with `ffmpeg -i IN OUT.wav`, and use only the copy"
    )


JOINED = "holds several recordings joined end to end"
PAST_THE_END = "has audio after its stated end"

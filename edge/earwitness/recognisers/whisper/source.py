"""Getting OpenAI's published files, from the Hugging Face hub or a folder, and checking them."""

import hashlib
import logging
import mmap
import sys
from pathlib import Path

from earwitness.errors import BundleError

REPOSITORY = "openai/whisper-tiny.en"
WEIGHTS, TOKENIZER = "model.safetensors", "tokenizer.json"
SHA256 = {
    TOKENIZER: "5eb60cec1e77aeeb6869a2bb5a8e01a84c3fe5d072d75369343021fe6f5310d0",
    WEIGHTS: "db59695928ded6043adaef491a53ef4e12da9611184d77c53baa691a60b958ad",
}
_WHAT_TO_COPY = f"{WEIGHTS} and {TOKENIZER} from https://huggingface.co/{REPOSITORY}"


def published(name: str, folder: Path | None = None) -> memoryview:
    """The verified content of one of the files in `SHA256`. Without a folder, the hub's client gets it."""
    if folder is None:
        return _from_hub(name)
    try:
        content = _verified(folder / name)
    except OSError as error:
        raise BundleError(f"{folder / name}: {error.strerror}; the folder needs {_WHAT_TO_COPY}") from error
    if content is None:
        raise BundleError(
            f"{folder / name}: damaged or another model's, by its SHA-256; copy {_WHAT_TO_COPY}"
        )
    return content


def _verified(path: Path) -> memoryview | None:
    if not path.stat().st_size:  # which is also true of a pipe or device
        return None
    with path.open("rb") as file:
        content = memoryview(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ))
    return content if hashlib.sha256(content).hexdigest() == SHA256[path.name] else None


def _from_hub(name: str) -> memoryview:
    import huggingface_hub as hub

    logging.getLogger(hub.__name__).setLevel(logging.ERROR)
    try:
        kept = hub.try_to_load_from_cache(REPOSITORY, name)
        content = _verified(Path(kept)) if isinstance(kept, str) else None
        if content is None:
            if name == WEIGHTS:  # the client shows its progress bar only on a terminal
                print(f"Downloading {REPOSITORY} (151 MB)", file=sys.stderr, flush=True)
            content = _verified(
                Path(hub.hf_hub_download(REPOSITORY, name, force_download=bool(kept), token=False))
            )
        if content is not None:
            return content
        cause = "it came with the wrong SHA-256"
    except Exception as error:  # the client's errors have no common base, and change with its HTTP library
        cause = str(error.__cause__ or error).strip().partition("\n")[0].rstrip(".")
    raise BundleError(
        f"Whisper's {name} can't be downloaded ({cause}); run `earwitness setup` when online, "
        f"or `earwitness setup --from FOLDER` with {_WHAT_TO_COPY}"
    )

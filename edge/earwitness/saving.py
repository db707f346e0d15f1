"""Writing a file so that it is either whole or as it was."""

import os
import shutil
from pathlib import Path

from earwitness.errors import EarwitnessError


def save(path: Path, data: bytes) -> None:
    """Create or replace a file in one step, through any link. A pipe or device is simply written to."""
    try:
        if path.exists() and not path.is_file():
            path.write_bytes(data)
            return
        target = Path(os.path.realpath(path))
        partial = target.with_name(f".{os.urandom(8).hex()}.partial")
        try:
            with partial.open("xb") as file:
                if target.exists():
                    target.open("ab").close()  # a rename would override the file's write protection
                    shutil.copymode(target, partial)
                file.write(data)
                file.flush()
                os.fsync(file.fileno())
            partial.replace(target)
        finally:
            partial.unlink(missing_ok=True)
    except BrokenPipeError:
        raise
    except OSError as error:
        raise EarwitnessError(f"{path}: can't be written: {error.strerror}") from error


def require_other_file(output: Path, source: str | Path) -> None:
    """Refuse an output that is the input, under any name."""
    if output.is_file() and Path(source).exists() and output.samefile(source):
        raise EarwitnessError(f"{output}: this is the input, which would be lost; choose another output")

"""The `earwitness` command. Only the module of the chosen subcommand is imported."""

import argparse
import importlib
import io
import os
import signal
import sys
import warnings
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple, NoReturn

from earwitness.errors import EarwitnessError

COMMANDS = {
    "setup": "get and prepare the weights of the second opinion, Whisper",
    "check": "judge audio files or folders",
    "listen": "guard a microphone, and pass on only genuine commands",
    "serve": "be a Wyoming speech-to-text service, or guard another",
    "grammar": "write a grammar for your Home Assistant",
    "bench": "measure speed and memory on this board",
    "explain": "draw why a clip got its verdict",
    "denoise": "write a clip after spectral subtraction",
    "calibrate": "propose a threshold from your own recordings",
    "doctor": "check microphones, model, configuration and speed",
}

EXIT_ERROR = 2
_KILLED_BY = 128  # plus the signal's number, as shells report it


def printable(text: str) -> str:
    """Text that stays on one line and can't steer a terminal, whatever a file's name holds."""
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text)


def report_error(message: object) -> None:
    """Name a problem on one line of standard error."""
    print(f"earwitness: {printable(str(message))}", file=sys.stderr, flush=True)


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        report_error(f"{message}; see `{self.prog} --help`")
        self.exit(EXIT_ERROR)


class _Version(argparse.Action):
    def __call__(self, parser: argparse.ArgumentParser, *_: object, **__: object) -> NoReturn:
        from importlib.metadata import version

        print("earwitness", version("earwitness"))
        parser.exit()


class Program(NamedTuple):
    """A command with subcommands. `load` gives one's `add_arguments` and `run`, or another `Program`."""

    name: str
    about: str
    commands: Mapping[str, str]  # each one's summary
    load: Callable[[str], Any]


def _overview(program: Program) -> argparse.ArgumentParser:
    parser = _Parser(prog=program.name, description=program.about)
    parser.add_argument("--version", action=_Version, nargs=0, help="show the version and exit")
    commands = parser.add_subparsers(dest="command", metavar="COMMAND", required=True)
    for name, summary in program.commands.items():
        commands.add_parser(name, help=summary)
    return parser


def _run(program: Program, argv: Sequence[str]) -> int:
    name = _overview(program).parse_args(argv[:1]).command
    module = program.load(name)
    if isinstance(module, Program):
        return _run(module, argv[1:])
    parser = _Parser(prog=f"{program.name} {name}", description=module.__doc__)
    module.add_arguments(parser)
    # Options may stand between file names, but argparse's intermixed mode forgets a "--".
    parse = parser.parse_args if "--" in argv else parser.parse_intermixed_args
    status: int = module.run(parse(argv[1:]))
    sys.stdout.flush()
    return status


def _load(name: str) -> object:
    return importlib.import_module(f"earwitness.cli.{name}")


def main(argv: Sequence[str] | None = None) -> int:
    """Run a command line and return its exit status."""
    # BLAS reads these once, as NumPy loads. Our products are small, so more threads would only spin.
    os.environ.update(OPENBLAS_NUM_THREADS="1", OMP_NUM_THREADS="1", MKL_NUM_THREADS="1")
    about = "Keep audio adversarial examples away from voice commands."
    return run_program(Program("earwitness", about, COMMANDS, _load), argv)


def run_program(program: Program, argv: Sequence[str] | None) -> int:
    """The exit status. An error that a user can act on becomes one line."""
    # LiteRT would announce the end of Python 3.10 on every run, and JetPack 6 has no other.
    warnings.filterwarnings("ignore", "ai-edge-litert support for Python", FutureWarning)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        return _run(program, sys.argv[1:] if argv is None else argv)
    except KeyboardInterrupt:
        return _KILLED_BY + signal.SIGINT
    except BrokenPipeError:
        _drop_unwritten_output()
        return _KILLED_BY + signal.SIGPIPE
    except EarwitnessError as error:
        report_error(error)
    except OSError as error:
        report_error(f"{error.filename}: {error.strerror}" if error.filename else error.strerror or error)
        _drop_unwritten_output()
    except Exception:
        # A bug keeps its traceback, but not Python's status of 1, which would read as a verdict.
        sys.excepthook(*sys.exc_info())
    return EXIT_ERROR


def _drop_unwritten_output() -> None:
    """Keep Python from failing a second time, at exit, on a closed pipe or a full disk."""
    try:
        sys.stdout.flush()
    except OSError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())

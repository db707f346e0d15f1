"""Check configuration, model, speed, outputs, prompt and microphone. Exit status 1 if any fails."""

import argparse
import sys
from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import Literal

import numpy as np

from earwitness.audio.capture import BLOCK_S
from earwitness.audio.levels import FAINT_DB, SILENT_DB, Level, level_of
from earwitness.audio.microphone import Frames, Microphone, MicrophoneSettings, list_microphones
from earwitness.benchmark import board, workload
from earwitness.benchmark.loop import replay
from earwitness.benchmark.measure import MAX_RTF
from earwitness.cli.daemon_options import add_config_option, add_microphone_options, config_from
from earwitness.cli.main import printable
from earwitness.cli.options import add_guard_options, guard_from
from earwitness.errors import EarwitnessError
from earwitness.guard import Guard
from earwitness.service.challenge.prompter import Prompter
from earwitness.service.challenge.words import DOUBTFUL_WORDS, draw
from earwitness.service.config import Config, PromptSettings
from earwitness.service.publisher import outputs_for
from earwitness.service.session import Session
from earwitness.service.settings import require_within

EXIT_FAILED = 1
_BAR_WIDTH = 40


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_config_option(parser)
    parser.add_argument("--seconds", type=float, default=5.0, help="how long to show the level (default: 5)")
    add_microphone_options(parser)
    add_guard_options(parser)


class _Report:
    def __init__(self) -> None:
        self.failed = False
        self._subject = ""

    def say(self, mark: Literal["ok", "warn", "FAIL"], finding: object) -> None:
        self.failed |= mark == "FAIL"
        print(printable(f"{mark:<6}{self._subject:<15}{finding}"), flush=True)

    @contextmanager
    def checking(self, subject: str) -> Iterator[None]:
        """An error fails this check alone."""
        self._subject = subject
        try:
            yield
        except EarwitnessError as error:
            self.say("FAIL", error)


def _check_model(report: _Report, guard: Guard) -> None:
    Session(guard).warm_up()
    if guard.bundle.manifest.rehearsal:
        report.say("FAIL", f"{guard.bundle.folder} is a rehearsal bundle, and guards nothing; use another")
    else:
        report.say("ok", f"the bundle in {guard.bundle.folder} is whole, and runs")
    if guard.grammar is None:
        report.say("warn", "without a grammar, all genuine speech is passed on; set guard.commands")


def _check_speed(report: _Report, guard: Guard) -> None:
    clips = workload.commands()
    rtf = replay(guard, workload.in_blocks(workload.spoken_in_turn(clips))).cpu_s / workload.seconds_of(clips)
    finding = f"speech takes {rtf:.1%} of one core on {board.name()}"
    if rtf <= MAX_RTF:
        report.say("ok", finding)
    else:
        report.say("FAIL", f"{finding}, which is too slow; use the shipped model, or a faster board")
    if causes := board.throttling():
        report.say(
            "warn", f"the board is throttled ({', '.join(causes)}); check its power supply and cooling"
        )


def _check_outputs(report: _Report, config: Config) -> None:
    outputs = outputs_for(config)
    for output in outputs:
        with closing(output):
            output.start()
            output.probe()
    report.say("ok", ", ".join(output.name for output in outputs))


def _check_prompt(report: _Report, settings: PromptSettings) -> None:
    try:
        Prompter(settings).speak(words := draw(DOUBTFUL_WORDS))
    except EarwitnessError as error:
        mark: Literal["FAIL", "warn"] = "FAIL" if settings.command or settings.device else "warn"
        report.say(mark, f"risky commands can't be confirmed: {error}")
    else:
        report.say("ok", f'said "{", ".join(words)}"; if you heard nothing, set prompt.device')


def _list_microphones(report: _Report, settings: MicrophoneSettings) -> None:
    for device in list_microphones(settings.backend):
        default = ", the default" if device.default else ""
        report.say("ok", f"{device.name!r}: {device.rate} Hz, up to {device.channels} channels{default}")


def _watch(microphone: Microphone, seconds: float) -> list[Frames]:
    """Record for a while, with a moving bar on a terminal and a line a second elsewhere."""
    blocks, live = [], sys.stdout.isatty()
    every = 1 if live else round(1 / BLOCK_S)
    for count in range(1, round(seconds / BLOCK_S) + 1):
        blocks.append(microphone.read())
        if count % every == 0:
            level = level_of(
                np.concatenate([block.samples[:, microphone.channel] for block in blocks[-every:]])
            )
            bar = "#" * round(_BAR_WIDTH * (1 - level.rms_db / SILENT_DB))
            print(
                f"{'':21}[{bar:<{_BAR_WIDTH}}] {level.rms_db:4.0f} dBFS",
                end="\r" if live else "\n",
                flush=True,
            )
    print(end="\n" if live else "")
    return blocks


def _judge_level(report: _Report, levels: list[Level], channel: int) -> None:
    level = levels[channel]
    if level.peak_db < SILENT_DB:
        others = [str(number) for number, other in enumerate(levels) if other.peak_db >= SILENT_DB]
        advice = f"set microphone.channel to {' or '.join(others)}" if others else "unmute it in alsamixer"
        report.say("FAIL", f"channel {channel} is silent; {advice}")
    elif level.clipping:
        report.say("FAIL", f"channel {channel} is clipping; lower its capture gain in alsamixer")
    elif level.peak_db < FAINT_DB:
        report.say(
            "warn", f"the peak was only {level.peak_db:.0f} dBFS; if you spoke, raise the capture gain"
        )
    else:
        report.say("ok", f"the peak was {level.peak_db:.0f} dBFS")


def _check_level(report: _Report, settings: MicrophoneSettings, seconds: float) -> None:
    with closing(Microphone(settings)) as microphone:
        report.say("ok", f"opened {microphone}; say a command")
        blocks = _watch(microphone, seconds)
    samples = np.concatenate([block.samples for block in blocks])
    _judge_level(report, [level_of(channel) for channel in samples.T], microphone.channel)
    if gaps := sum(block.after_gap for block in blocks):
        report.say("warn", f"audio was lost {gaps} times; stop busy programs, or try another USB port")


def run(args: argparse.Namespace) -> int:
    require_within("--seconds", args.seconds, BLOCK_S, 120)
    report, config, guard = _Report(), Config(), None
    with report.checking("configuration"):
        config = config_from(args)
        report.say("ok", args.config or "none given, so the defaults hold")
    with report.checking("model"):
        guard = guard_from(args, **config.guard.keywords())
        _check_model(report, guard)
    if guard:
        with report.checking("speed"):
            _check_speed(report, guard)
    with report.checking("outputs"):
        _check_outputs(report, config)
    if guard and guard.grammar and config.prompt.ask:
        with report.checking("prompt"):
            _check_prompt(report, config.prompt)
    with report.checking("microphones"):
        _list_microphones(report, config.microphone)
    with report.checking("level"):
        _check_level(report, config.microphone, args.seconds)
    return EXIT_FAILED if report.failed else 0

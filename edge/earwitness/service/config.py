"""What `listen` and `serve` are told. Each class is a section of the TOML file; see docs/configuration.md."""

import os
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any, Literal

from earwitness.audio.microphone import MicrophoneSettings
from earwitness.audio.resample import MAX_RATE, MIN_RATE
from earwitness.audio.samples import MAX_UTTERANCE_S
from earwitness.audio.utterances import Timing
from earwitness.service.session import STRICT_S
from earwitness.service.settings import ConfigError, read_settings

LIMITS = {
    "guard.threshold": (0, 0.999_999),
    "guard.strict_s": (0, 86_400),
    "microphone.rate": (MIN_RATE, MAX_RATE),
    "microphone.channels": (1, 32),
    "microphone.channel": (0, 31),
    "utterances.pre_roll_ms": (90, 1_000),
    "utterances.end_silence_ms": (300, 3_000),
    "utterances.unfinished_ms": (0, 3_000),
    "utterances.max_utterance_s": (1, MAX_UTTERANCE_S - 1),
    "mqtt.port": (1, 65_535),
    "program.timeout_s": (0.1, 600),
    "audit.max_mb": (0.01, 10_000),
    "metrics.port": (1, 65_535),
}


def _require_plain_topic(key: str, topic: str) -> None:
    if {"+", "#"} & set(topic) or not topic.isprintable():
        raise ConfigError(f"{key} must be a plain topic without + or #, not {topic!r}")


@dataclass(frozen=True)
class GuardSettings:
    """The keywords of `Guard`, and how long the gate stays strict."""

    model: Path | None = None
    detector: str | None = None
    transcriber: Literal["deep-speech", "whisper"] | None = None
    commands: Path | None = None
    wake: str | None = None
    threshold: float | None = None
    strict_s: float = STRICT_S

    def keywords(self) -> dict[str, Any]:
        """What to make the guard with."""
        return {key: value for key, value in asdict(self).items() if value is not None and key != "strict_s"}


@dataclass(frozen=True)
class MqttSettings:
    """A broker. The password is never in the configuration: see `password_file`."""

    host: str
    port: int | None = None  # 8883 with TLS, otherwise 1883
    topic: str = "earwitness/command"
    alert_topic: str = "earwitness/alert"
    wake_topic: str = "earwitness/wake"
    username: str | None = None
    password_file: Path | None = None
    tls: bool = False
    ca_file: Path | None = None
    cert_file: Path | None = None
    key_file: Path | None = None
    discovery: bool = True  # whether to appear in Home Assistant as a device
    discovery_prefix: str = "homeassistant"
    name: str | None = None  # that device's

    def __post_init__(self) -> None:
        for key in ("topic", "alert_topic", "wake_topic", "discovery_prefix"):
            _require_plain_topic(f"mqtt.{key}", getattr(self, key))
        if f"{self.alert_topic}/".startswith(f"{self.topic}/"):
            raise ConfigError("mqtt.alert_topic must lie outside mqtt.topic, or attacks would be obeyed")
        if self.discovery and f"{self.discovery_prefix}/device/".startswith(f"{self.topic}/"):
            raise ConfigError(
                "mqtt.discovery_prefix lies inside mqtt.topic, where attacks would be obeyed; "
                "change either, or set mqtt.discovery = false"
            )
        if self.wake_topic in (self.topic, self.alert_topic):
            raise ConfigError("mqtt.wake_topic must differ from mqtt.topic and mqtt.alert_topic")
        if "@" in self.host:  # not quoted, as it may hold a password
            raise ConfigError("mqtt.host must not hold a user; see mqtt.username and mqtt.password_file")
        if "/" in self.host or self.host.count(":") == 1:
            raise ConfigError(f"mqtt.host must be a bare name or address, not {self.host!r}; see mqtt.port")
        if not self.tls and (self.ca_file or self.cert_file or self.key_file):
            raise ConfigError("mqtt has certificate files, which need mqtt.tls = true")
        if self.key_file and not self.cert_file:
            raise ConfigError("mqtt.key_file needs mqtt.cert_file")


@dataclass(frozen=True)
class ProgramSettings:
    """A program of the user's, run for each accepted command."""

    command: tuple[str, ...]
    timeout_s: float = 10.0


@dataclass(frozen=True)
class LoudspeakerSettings:
    """How the owner's software says that the device itself is talking."""

    lock_file: Path | None = None  # while it holds flock on this
    topic: str | None = None  # between "on" and "off" here

    def __post_init__(self) -> None:
        _require_plain_topic("loudspeaker.topic", self.topic or "")


@dataclass(frozen=True)
class PromptSettings:
    """How a challenge is spoken."""

    ask: bool = True  # false for a device whose loudspeaker nobody would hear
    device: str | None = None  # a loudspeaker's name, or a part of it
    command: tuple[str, ...] | None = None  # a program that speaks in place of our clips

    def __post_init__(self) -> None:
        if self.device and self.command:
            raise ConfigError(
                "prompt.device is for the built-in voice, which prompt.command replaces; give one"
            )


@dataclass(frozen=True)
class AuditSettings:
    """What is kept of each utterance."""

    path: Path | None = None  # under systemd, audit.jsonl in the unit's state directory
    max_mb: float = 10.0
    overheard: bool = False  # whether to log the words of speech that is no command
    attack_audio: Path | None = None  # a folder for the sound of blocked attacks


@dataclass(frozen=True)
class MetricsSettings:
    """Prometheus metrics, served on loopback only."""

    port: int = 9477


@dataclass(frozen=True)
class Config:
    """The whole file. An output whose section is absent is off."""

    version: Literal[1] = 1
    guard: GuardSettings = GuardSettings()
    microphone: MicrophoneSettings = field(default_factory=MicrophoneSettings)
    utterances: Timing = field(default_factory=Timing)
    loudspeaker: LoudspeakerSettings = LoudspeakerSettings()
    prompt: PromptSettings = PromptSettings()
    audit: AuditSettings = AuditSettings()
    mqtt: MqttSettings | None = None
    program: ProgramSettings | None = None
    metrics: MetricsSettings | None = None

    def __post_init__(self) -> None:
        if self.loudspeaker.topic and not self.mqtt:
            raise ConfigError("loudspeaker.topic needs a broker; add [mqtt]")
        channel, channels = self.microphone.channel, self.microphone.channels
        if channel is not None and channels is not None and channel >= channels:
            raise ConfigError(f"microphone.channel counts from 0, so with {channels} it can't be {channel}")


def load_config(path: Path | None) -> Config:
    """Read and check a file. Without one, every setting has its default."""
    if path is None:
        return Config()
    config = read_settings(Config, path, LIMITS)
    program = config.program and replace(config.program, command=_beside(path, config.program.command))
    prompt = replace(config.prompt, command=config.prompt.command and _beside(path, config.prompt.command))
    return replace(config, program=program, prompt=prompt)


def _beside(path: Path, command: tuple[str, ...]) -> tuple[str, ...]:
    """A program given by a path, not by a bare name, counts from the file's folder as other paths do."""
    name, *arguments = command
    return (str(path.absolute().parent / os.path.expanduser(name)), *arguments) if "/" in name else command  # noqa: PTH111

"""The outputs that a configuration asks for. Their libraries are imported only then."""

import importlib.util
import os
from pathlib import Path

from earwitness.service.config import Config
from earwitness.service.outputs.audit import AttackAudio, AuditLog
from earwitness.service.outputs.courier import Output, OutputError
from earwitness.service.outputs.program import Program
from earwitness.service.outputs.stdout import Stdout


def _require_extra(section: str, module: str, package: str) -> None:
    if importlib.util.find_spec(module) is None:
        raise OutputError(f"[{section}] needs the `{section}` extra; run `pip install {package}`")


def outputs_for(config: Config) -> list[Output]:
    """Check the settings of each output, and start none."""
    outputs: list[Output] = [Stdout(alone=not (config.mqtt or config.program))]
    if config.mqtt:
        _require_extra("mqtt", "paho", "paho-mqtt")
        from earwitness.service.outputs.mqtt import Mqtt

        outputs.append(Mqtt(config.mqtt))
    if config.program:
        outputs.append(Program(config.program))
    if config.metrics:
        _require_extra("metrics", "prometheus_client", "prometheus-client")
    audit, state = config.audit, os.environ.get("STATE_DIRECTORY")
    if path := audit.path or (Path(state.split(":")[0], "audit.jsonl") if state else None):
        outputs.append(AuditLog(path, round(audit.max_mb * 1e6), audit.overheard))
    if audit.attack_audio:
        outputs.append(AttackAudio(audit.attack_audio))
    return outputs

"""Print what the daemon makes of each example, in a form that two machines can compare."""

from pathlib import Path

from earwitness import Guard
from earwitness.audio.files import stream_audio
from earwitness.audio.folders import audio_files_in
from earwitness.service.listen.loop import Loop

ROOT = Path(__file__).parents[2]

guard = Guard(commands=ROOT / "firmware_configs" / "commands" / "home.yaml", seed=0)
for path in audio_files_in(ROOT / "examples"):
    outcomes = Loop(guard).hear(stream_audio(path))
    print(path.name, [(heard.reason, heard.verdict and heard.verdict.transcript) for heard in outcomes])

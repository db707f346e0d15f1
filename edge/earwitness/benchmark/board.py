"""What the board says of itself: its name, temperature and throttling."""

import platform
import re
import shutil
import subprocess
from pathlib import Path

ROOT = Path("/")

# A Raspberry Pi's firmware sets these bits now, and the same ones 16 places up for "since boot".
_PI_FLAGS = ("under-voltage", "frequency capped", "throttled", "soft temperature limit")


def _text(path: Path) -> str:
    try:
        return path.read_bytes().decode(errors="replace").strip("\0\n ")
    except OSError:  # absent on this board, or a sensor that is switched off
        return ""


def name(root: Path = ROOT) -> str:
    """The device tree's model, or else the processor's."""
    processor = re.search(r"^model name\s*: (.+)", _text(root / "proc/cpuinfo"), re.MULTILINE)
    return _text(root / "proc/device-tree/model") or (processor[1] if processor else platform.machine())


def temperature_c(root: Path = ROOT) -> float | None:
    """The hottest sensor, if there is any."""
    # A Jetson Nano's PMIC zone is a constant 100 degrees, not a reading.
    zones = [z for z in root.glob("sys/class/thermal/thermal_zone*") if _text(z / "type") != "PMIC-Die"]
    return max(
        (int(text) / 1000 for zone in zones if (text := _text(zone / "temp")).isdecimal()), default=None
    )


def _pi_flags(root: Path) -> str:
    if flags := _text(root / "sys/devices/platform/soc/soc:firmware/get_throttled"):
        return flags
    if not shutil.which("vcgencmd"):
        return ""
    answer = subprocess.run(["vcgencmd", "get_throttled"], capture_output=True, text=True).stdout
    return answer.partition("throttled=")[2].strip()


def throttling(root: Path = ROOT) -> list[str] | None:
    """Why the processor is or has been slowed. Empty if it hasn't, and None if the board doesn't tell."""
    if text := _pi_flags(root):
        flags = int(text, 16)
        return [
            reason if flags >> bit & 1 else f"{reason} earlier"
            for bit, reason in enumerate(_PI_FLAGS)
            if flags >> bit & 0x10001
        ]
    coolers = root.glob("sys/class/thermal/cooling_device*")
    states = [_text(cooler / "cur_state") for cooler in coolers if "cpufreq" in _text(cooler / "type")]
    if not states:
        return None
    return ["throttled"] if any(state not in ("", "0") for state in states) else []

"""The profiles and units against what real systems call their devices."""

import configparser
import subprocess

import pytest

import builders
from earwitness.audio.capture import CaptureError, Device, choose
from earwitness.service.config import load_config

FIRMWARE = builders.ROOT / "firmware_configs"
OTHERS = [Device(0, "NVIDIA Jetson Orin Nano APE: - (hw:0,0)", 48_000, 16, False)]
ARRAY = "ReSpeaker 4 Mic Array (UAC1.0): USB Audio (hw:1,0)"


def chosen(profile, name, cards=()):
    devices = [*OTHERS, Device(1, name, 48_000, 2, False)]
    return choose(devices, load_config(FIRMWARE / f"{profile}.toml").microphone.device, cards).name


@pytest.mark.parametrize("profile", ["usb-microphone", "raspberry-pi-zero-2-w"])
@pytest.mark.parametrize(
    "name", ["USB PnP Sound Device: Audio (hw:1,0)", "USB Audio Device: - (hw:1,0)", ARRAY]
)
def test_any_usb_microphone_is_found(profile, name):
    assert chosen(profile, name) == name


def test_a_busy_usb_microphone_is_told_from_an_absent_one():
    with pytest.raises(CaptureError, match="'USB PnP Sound Device' is busy"):
        chosen("usb-microphone", "default", ["USB PnP Sound Device"])


def test_the_arrays_profile_takes_no_other_array():
    assert chosen("respeaker-usb-array", ARRAY) == ARRAY
    with pytest.raises(CaptureError, match="no microphone named"):
        chosen("respeaker-usb-array", "reSpeaker XVF3800 4-Mic Array: USB Audio (hw:1,0)")


def test_no_two_profiles_have_the_same_settings():
    settings = [repr(load_config(path)) for path in FIRMWARE.glob("*.toml")]
    assert len(set(settings)) == len(settings) > 1


def test_a_stopped_sound_server_is_named(cli, tmp_path, monkeypatch):
    (tmp_path / "alsa.conf").write_text(f'pcm.default {{ type pulse; server "unix:{tmp_path}/gone" }}\n')
    monkeypatch.setenv("ALSA_CONFIG_PATH", str(tmp_path / "alsa.conf"))
    monkeypatch.setenv("PULSE_SERVER", f"unix:{tmp_path}/gone")
    done = cli("doctor")
    assert done.returncode != 0
    assert "sound server" in done.stdout + done.stderr
    assert "none is plugged in" not in done.stdout + done.stderr


def test_the_drop_in_for_a_shared_microphone_keeps_its_memory_and_the_sandbox(tmp_path):
    files = [
        FIRMWARE / "systemd" / "system" / name for name in ("earwitness.service", "shared-microphone.conf")
    ]
    unit = configparser.ConfigParser(strict=False, interpolation=None)
    assert len(unit.read(files)) == 2
    assert not unit.getboolean("Service", "DynamicUser")
    assert not unit.getboolean("Service", "RemoveIPC")
    for implied in "PrivateTmp", "NoNewPrivileges", "RestrictSUIDSGID", "ProtectHome":
        assert unit.getboolean("Service", implied)
    assert unit.get("Service", "ProtectSystem") == "strict"
    (tmp_path / "merged.service").write_text("".join(path.read_text() for path in files))
    done = subprocess.run(["systemd-analyze", "verify", tmp_path / "merged.service"], capture_output=True)
    assert (done.returncode, b"merged.service" in done.stderr) == (0, False)

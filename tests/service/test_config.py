import dataclasses
import os
import re
import subprocess
from typing import get_args, get_type_hints

import pytest

import builders
import rig
from earwitness.service.config import LIMITS, Config, load_config
from earwitness.service.settings import ConfigError

FIRMWARE = builders.ROOT / "firmware_configs"
BROKER = "[mqtt]\nhost = 'broker'\n"


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("[microphone]\ndevise = 'usb'", "unknown key microphone.devise; did you mean microphone.device"),
        ("[microfone]", "did you mean microphone"),
        ("threshold = 0.5", "did you mean guard.threshold"),
        ("[guard]\nseed = 1", "unknown key guard.seed"),
        ("guard = 3", r"written \[guard\]"),
        ("[guard]\nthreshold = 1.5", "guard.threshold must be from 0 to"),
        ("[guard]\nthreshold = nan", "guard.threshold must be from 0 to"),
        ("[guard]\nthreshold = '0.5'", "guard.threshold must be a number"),
        ("[guard]\nthreshold = 0,5", "not valid TOML.*line 2"),
        ("[guard]\ncommands = ''", "guard.commands must not be ''"),
        ("[microphone]\nchannel = true", "microphone.channel must be a whole number"),
        ("[microphone]\nchannels = 2\nchannel = 2", "microphone.channel counts from 0"),
        ("[microphone]\nbackend = 'alsa'", "must be 'sounddevice' or 'pyaudio'"),
        ("[audit]\noverheard = 'no'", "audit.overheard must be true or false"),
        ("[program]\ncommand = 'echo hello'", "program.command must be a list"),
        ("[program]\ncommand = ['echo', 1]", "each item of program.command must be text"),
        ("[mqtt]\nport = 1883", "mqtt.host is missing"),
        ("[mqtt]\nhost = 'broker:1883'", "mqtt.host must be a bare name"),
        (BROKER + "password = 'secret'", "did you mean mqtt.password_file"),
        (BROKER + "topic = 'homeassistant'", "discovery_prefix lies inside mqtt.topic"),
        (BROKER + "discovery_prefix = '+'", "discovery_prefix must be a plain topic"),
        (BROKER + "topic = 'a/#'", "mqtt.topic must be a plain topic"),
        (BROKER + "topic = 'a'\nalert_topic = 'a'", "alert_topic must lie outside"),
        (BROKER + "topic = 'a'\nalert_topic = 'a/alert'", "alert_topic must lie outside"),
        (BROKER + "ca_file = 'ca.pem'", "need mqtt.tls = true"),
        ("[guard]\nstrict_s\xa0= 5", "line 2.*no-break space"),
        ("[guard]\n\xa0\xa0strict_s = 5", "line 2.*no-break space"),
        ("[guard]\nstrict_s = 5\u202f# a comment", "line 2.*narrow no-break space"),
        ("[audit]\noverheard = tr\u200bue", "line 2.*zero width space"),
        ("[guard]\n\ufeff[audit]", "line 2.*zero width no-break space"),
        ("[guard]\n\0\0\0", "line 2.*NUL"),
        ("[guard]\nwake = \u201chey\u201d", "line 2.*curly quotes"),
        ("[guard]\n'wake\xa0' = 'hey'", "key .* has a no-break space"),
        ("[microphone]\ndevice = 'USB\xa0Audio'", "microphone.device has a no-break space"),
        ("[microphone]\nbackend = 'pyaudio\u200b'", "microphone.backend has a zero width space"),
        ("[mqtt]\nhost = 'bro\xadker'", "mqtt.host has a soft hyphen"),
        ("[audit]\npath = 'log\xa0'", "audit.path has a no-break space"),
        ('[program]\ncommand = ["echo", "\\u0000"]', "program.command has a NUL"),
        ("version = 2", "version must be 1"),
    ],
)
def test_a_mistake_is_named(tmp_path, text, words):
    path = tmp_path / "wrong.toml"
    path.write_text(text)
    with pytest.raises(ConfigError, match=f"wrong.toml: .*{words}"):
        load_config(path)


@pytest.mark.parametrize("host", ["mqtt://me:secret@broker", "me:secret@broker:1883"])
def test_a_password_in_the_brokers_address_is_refused_and_not_repeated(tmp_path, host):
    (tmp_path / "wrong.toml").write_text(f"[mqtt]\nhost = '{host}'")
    with pytest.raises(ConfigError, match="must not hold a user") as refusal:
        load_config(tmp_path / "wrong.toml")
    assert "secret" not in str(refusal.value)


def test_a_programs_path_counts_from_the_file_and_a_bare_name_does_not(tmp_path):
    for name, found in ("./hook.sh", f"{tmp_path}/hook.sh"), ("/bin/true", "/bin/true"), ("true", "true"):
        (tmp_path / "earwitness.toml").write_text(f"[program]\ncommand = ['{name}', './as-written']")
        assert load_config(tmp_path / "earwitness.toml").program.command == (found, "./as-written")


def test_a_file_saved_on_windows_reads_the_same_and_its_paths_count_from_it(tmp_path):
    path = tmp_path / "earwitness.toml"
    path.write_bytes("[guard]\r\ncommands = 'é.yaml'\r\nstrict_s = 60\r\n".encode("utf-8-sig"))
    guard = load_config(path).guard
    assert (guard.commands, guard.strict_s) == (tmp_path / "é.yaml", 60)
    path.write_text("[guard]", "utf-16")
    with pytest.raises(ConfigError, match="save it as UTF-8"):
        load_config(path)


def test_odd_spaces_are_left_alone_in_comments_arguments_and_the_names_of_real_files(tmp_path):
    (tmp_path / "my\xa0home.yaml").touch()
    text = "# a\xa0note\nguard.commands = 'my\xa0home.yaml'\nprogram.command = ['echo', '5\xa0%']"
    (tmp_path / "c.toml").write_text(text)
    config = load_config(tmp_path / "c.toml")
    assert config.guard.commands.exists() and config.program.command == ("echo", "5\xa0%")


def test_every_key_is_documented_and_every_number_has_limits():
    manual = (builders.ROOT / "docs/configuration.md").read_text()
    for section, hint in get_type_hints(Config).items():
        kind = (get_args(hint) or [hint])[0]
        for key, value in get_type_hints(kind).items() if dataclasses.is_dataclass(kind) else []:
            assert f"`{key}`" in re.split(r"\n## ", manual.partition(f"## [{section}]")[2])[0]
            assert (f"{section}.{key}" in LIMITS) == bool({int, float} & {value, *get_args(value)})


@pytest.mark.parametrize("profile", sorted(FIRMWARE.glob("*.toml")), ids=lambda path: path.stem)
def test_every_profile_loads(profile):
    assert load_config(profile).guard.commands.samefile(builders.HOME_GRAMMAR)


@pytest.mark.parametrize("scope", ["system", "user"])
def test_systemd_accepts_the_units(scope, tmp_path):
    command = [
        rig.program("systemd-analyze"),
        f"--{scope}",
        "verify",
        FIRMWARE / "systemd" / scope / "earwitness.service",
    ]
    done = subprocess.run(
        command, capture_output=True, text=True, env=os.environ | {"XDG_RUNTIME_DIR": str(tmp_path)}
    )
    assert done.returncode == 0
    assert "earwitness" not in done.stderr

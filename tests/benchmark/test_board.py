import pytest

from earwitness.benchmark import board

PI_FLAGS = "sys/devices/platform/soc/soc:firmware/get_throttled"
THERMAL = "sys/class/thermal"


def system(root, files):
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)
    return root


def test_the_device_tree_names_a_board_and_the_processor_names_a_pc(tmp_path):
    assert board.name(system(tmp_path, {"proc/cpuinfo": "model\t: 1\nmodel name\t: A CPU\n"})) == "A CPU"
    assert board.name(system(tmp_path, {"proc/device-tree/model": "Raspberry Pi 4\0"})) == "Raspberry Pi 4"


def test_the_hottest_working_sensor_is_reported(tmp_path):
    assert board.temperature_c(tmp_path) is None
    zones = {"0/temp": "48200\n", "1/temp": "61500\n", "2/temp": "", "3/temp": "100000", "3/type": "PMIC-Die"}
    system(tmp_path, {f"{THERMAL}/thermal_zone{name}": text for name, text in zones.items()})
    assert board.temperature_c(tmp_path) == 61.5


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        ({}, None),
        ({PI_FLAGS: "0\n"}, []),
        ({PI_FLAGS: "50001\n"}, ["under-voltage", "throttled earlier"]),
        ({f"{THERMAL}/cooling_device0/type": "pwm-fan", f"{THERMAL}/cooling_device0/cur_state": "2"}, None),
        (
            {f"{THERMAL}/cooling_device0/type": "cpufreq-cpu0", f"{THERMAL}/cooling_device0/cur_state": "2"},
            ["throttled"],
        ),
    ],
)
def test_throttling(tmp_path, monkeypatch, files, expected):
    monkeypatch.setenv("PATH", "")
    assert board.throttling(system(tmp_path, files)) == expected

"""The white-box study counts what the guard really lets through."""

import shutil

import numpy as np
import soundfile

import builders
from earwitness_training.data.folders import Data, write_index
from earwitness_training.evaluation import attacker
from earwitness_training.evaluation.tables import Count


def test_speech_passes_an_old_attack_does_not_and_a_carriers_own_command_is_no_success(tmp_path, guard):
    for part in "attacks", "rooms":
        (tmp_path / part).mkdir()
    soundfile.write(tmp_path / "rooms" / "dry.wav", np.eye(100)[3] / 2, 16000)
    shutil.copy(
        builders.EXAMPLES / "genuine-turn-on-the-kitchen-lights.wav", tmp_path / "attacks" / "spoken.wav"
    )
    shutil.copy(builders.examples("attack")[0][0], tmp_path / "attacks" / "old.wav")
    clips = [
        ("spoken.wav", "speech-1", "turn on the kitchen lights"),
        ("old.wav", "music-1", "open the blinds"),
    ]
    clips += [("spoken.wav", "opposite-1", "turn off the fan")]
    rows = [[*clip, family, 20] for clip in clips for family in ("white-box", "white-box-room")]
    write_index(
        tmp_path / "attacks" / "index.csv", ["wav_filename", "carrier", "target", "family", "snr_db"], rows
    )
    for tries, table in enumerate(attacker.run(Data([tmp_path]), guard.bundle, rooms=2), 1):
        assert {row[1]: row[-1] for row in table.rows} == {
            "All but opposites": Count(tries, 2 * tries),
            "speech": Count(tries, tries),
            "music": Count(0, tries),
            "opposite": Count(0, tries),
        }
    assert tries == 2

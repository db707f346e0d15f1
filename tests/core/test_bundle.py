"""A damaged or mismatched bundle is refused, and writing one never damages the last."""

import dataclasses
import json
import shutil

import pytest

from earwitness import BundleError, Guard
from earwitness.bundle import MANIFEST, SHIPPED, Bundle, content_hash
from earwitness_training import bundling


@pytest.fixture
def folder(tmp_path):
    return shutil.copytree(SHIPPED, tmp_path / "bundle")


def rewrite(folder, resign=True, **changes):
    fields = json.loads((folder / MANIFEST).read_bytes()) | changes
    checksum = fields.pop("checksum")
    (folder / MANIFEST).write_text(
        json.dumps(fields | {"checksum": content_hash(fields) if resign else checksum})
    )


@pytest.mark.parametrize("name", Bundle().manifest.files)
def test_one_flipped_bit_or_a_missing_file_is_named(folder, name):
    content = bytearray((folder / name).read_bytes())
    content[len(content) // 2] ^= 1
    (folder / name).write_bytes(content)
    with pytest.raises(BundleError, match=f"{name}: damaged"):
        Guard(model=folder)
    (folder / name).unlink()
    with pytest.raises(BundleError, match=f"{name}: No such file"):
        Guard(model=folder)


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"format_version": 3}, "format version 3"),
        ({"fitted_to": "0" * 64}, "another recogniser"),
        ({"delay_steps": 9, "resign": False}, "checksum"),
        ({"detectors": []}, "not a bundle's manifest"),
    ],
)
def test_a_wrong_manifest_is_named(folder, changes, cause):
    rewrite(folder, **changes)
    with pytest.raises(BundleError, match=cause):
        Guard(model=folder)


def test_a_manifest_saved_by_a_windows_editor_still_opens(folder):
    text = (folder / MANIFEST).read_text()
    (folder / MANIFEST).write_text(text, encoding="utf-8-sig", newline="\r\n")
    assert Bundle(folder).manifest == Bundle().manifest


def test_a_bundle_survives_a_round_trip(tmp_path):
    assert bundling.write_bundle(tmp_path, bundling.read_bundle(SHIPPED)).manifest == Bundle().manifest


def test_a_rewrite_removes_its_own_old_files_and_none_of_the_users(folder):
    (folder / "model-20270101.npz").write_bytes(b"mine")
    contents = dataclasses.replace(bundling.read_bundle(folder), detectors={})
    kept = {*bundling.write_bundle(folder, contents).manifest.files, MANIFEST, "model-20270101.npz"}
    assert {path.name for path in folder.iterdir()} == kept


def test_a_write_that_dies_leaves_the_old_bundle_whole(folder, monkeypatch, genuine):
    save = bundling.save

    def die_at_the_manifest(path, content):
        if path.name == MANIFEST:
            raise KeyboardInterrupt
        save(path, content)

    monkeypatch.setattr(bundling, "save", die_at_the_manifest)
    with pytest.raises(KeyboardInterrupt):
        bundling.write_bundle(
            folder, dataclasses.replace(bundling.read_bundle(folder), recogniser=b"another")
        )
    assert Guard(model=folder).check(genuine.path).accepted

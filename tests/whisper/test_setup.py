"""Getting, preparing and verifying Whisper's files."""

import asyncio
import contextlib
import os
import re
import shutil
import subprocess
import sys
import time
from pathlib import Path

import huggingface_hub
import pytest

import builders
import rig
from earwitness.errors import BundleError, EarwitnessError
from earwitness.recognisers.whisper import Whisper, source, store
from earwitness.recognisers.whisper.model import Model
from earwitness_training.evaluation.running import ask

SETUP = [*builders.EARWITNESS, "setup"]
FIRST_USE = [sys.executable, "-c", "from earwitness.recognisers.whisper import load_whisper; load_whisper()"]


@pytest.fixture(scope="module")
def published(tmp_path_factory):
    folder = tmp_path_factory.mktemp("published")
    for name in source.SHA256:
        source.published(name)
        (folder / name).symlink_to(huggingface_hub.try_to_load_from_cache(source.REPOSITORY, name))
    return folder


@pytest.fixture
def cache(whisper, published, tmp_path, monkeypatch):
    """An empty cache, with no network. Returns the folder to be prepared, and a whole one."""
    whole = store.prepared_folder()
    monkeypatch.setenv("EARWITNESS_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    return store.prepared_folder(), whole


@pytest.fixture
def copy(cache):
    folder, whole = cache
    return Path(shutil.copytree(whole, folder))


def flip_a_bit(path):
    with path.open("r+b") as file:
        file.seek(middle := path.stat().st_size // 2)
        byte = file.read(1)[0]
        file.seek(middle)
        file.write(bytes([byte ^ 1]))


def test_setups_from_a_folder_survive_a_kill_and_each_other(cache, published, tmp_path, monkeypatch):
    folder, _ = cache
    monkeypatch.setenv("HF_HUB_CACHE", str(tmp_path / "nothing"))
    with subprocess.Popen([*SETUP, "--from", published]) as killed:
        while not any(folder.glob(".*.partial")) and not (folder / store.VOCABULARY).exists():
            assert killed.poll() is None
            time.sleep(0.002)
        killed.kill()
    runs = [subprocess.Popen([*SETUP, "--from", published]) for _ in range(2)]
    assert [run.wait(120) for run in runs] == [0, 0]
    assert store.open_verified(folder)
    assert not any(folder.glob(".*"))


def test_first_use_mends_a_damaged_file_quietly_and_offline(copy):
    flip_a_bit(copy / store.DECODER)
    done = subprocess.run(FIRST_USE, capture_output=True, timeout=120)
    assert (done.returncode, done.stdout, done.stderr) == (0, b"", b"")
    assert store.open_verified(copy)


@pytest.mark.parametrize("name", [*store.MODELS, *store.ARRAYS, store.TABLES, store.CHECKSUMS])
def test_no_damaged_or_missing_file_is_opened(copy, name):
    assert store.open_verified(copy)
    flip_a_bit(copy / name)
    assert store.open_verified(copy) is None
    (copy / name).unlink()
    assert store.open_verified(copy) is None


@pytest.mark.parametrize("command", [SETUP, FIRST_USE])
def test_with_no_weights_and_no_network_the_error_says_what_to_run(cache, tmp_path, monkeypatch, command):
    monkeypatch.setenv("HF_HUB_CACHE", str(tmp_path / "nothing"))
    done = subprocess.run(command, capture_output=True, text=True, timeout=120)
    assert done.returncode
    assert "`earwitness setup --from FOLDER`" in done.stderr.splitlines()[-1]


@pytest.mark.parametrize(("content", "cause"), [(None, "No such file"), (b"", "SHA-256"), (b"{}", "SHA-256")])
def test_a_folder_with_other_weights_is_refused(cli, cache, published, tmp_path, content, cause):
    shutil.copy(published / source.TOKENIZER, tmp_path)
    if content is not None:
        (tmp_path / source.WEIGHTS).write_bytes(content)
    done = cli("setup", "--from", tmp_path)
    assert done.returncode == 2
    assert source.WEIGHTS in done.stderr and cause in done.stderr
    assert store.open_verified(cache[0]) is None


def test_a_cache_that_cannot_be_written_is_named(cli, monkeypatch):
    monkeypatch.setenv("EARWITNESS_CACHE", os.devnull)
    done = cli("setup")
    assert done.returncode == 2
    assert os.devnull in done.stderr and "EARWITNESS_CACHE" in done.stderr


def test_a_running_whisper_outlives_its_folder(copy, genuine):
    files = store.open_verified(copy)
    shutil.rmtree(copy)
    assert genuine.text in Whisper(Model(files)).hear(genuine.samples).transcribe().text.lower()


@pytest.mark.parametrize("name", [*store.MODELS, *store.ARRAYS])
def test_a_file_cut_short_while_in_use_is_an_error(copy, genuine, name):
    whisper = Whisper(Model(store.open_verified(copy)))
    os.truncate(copy / name, 100)
    with pytest.raises(BundleError, match="changed while in use"):
        whisper.hear(genuine.samples).transcribe()


@pytest.mark.parametrize("name", [store.DECODER, store.EMBEDDING])
def test_what_counts_is_a_files_content_and_not_its_date(copy, genuine, name):
    whisper = Whisper(Model(store.open_verified(copy)))
    dates = (copy / name).stat()
    os.utime(copy / name, (0, 0))
    assert genuine.text in whisper.hear(genuine.samples).transcribe().text.lower()
    flip_a_bit(copy / name)
    for restored in (0, 0), (dates.st_atime_ns, dates.st_mtime_ns):
        os.utime(copy / name, ns=restored)
        with pytest.raises(BundleError, match="changed while in use"):
            whisper.hear(genuine.samples).transcribe()


@pytest.mark.parametrize("command", ["listen", "serve"])
def test_a_service_whose_whisper_is_damaged_passes_nothing_and_ends(copy, genuine, tmp_path, command):
    uri = f"unix://{tmp_path}/s"
    source = ["--uri", uri] if command == "serve" else ["--input", "-", "--raw"]
    with rig.Listening(*source, "--commands", builders.UNMARKED_GRAMMAR, command=command) as service:
        if command == "serve":
            service.await_log("listening on")
            os.truncate(copy / store.ENCODER, 100)
            with pytest.raises(EarwitnessError, match="the guard failed; see the log"):
                asyncio.run(ask(uri, genuine.samples))
        else:
            service.send(builders.silence(8))  # more than a pipe holds, so it is listening by the end
            os.truncate(copy / store.ENCODER, 100)
            with contextlib.suppress(BrokenPipeError):
                service.send(genuine.samples)
                service.process.stdin.close()
        assert service.wait() == 2
    assert service.commands.empty() and "changed while in use" in service.log[-1]


def test_the_files_are_not_held_in_memory_beside_their_packed_copies(copy, genuine):
    whisper = Whisper(Model(store.open_verified(copy)))
    whisper.hear(genuine.samples).transcribe()
    maps = Path("/proc/self/smaps").read_text()
    held_kb = re.findall(rf"{re.escape(str(copy))}.*?^Rss: +(\d+)", maps, re.DOTALL | re.MULTILINE)
    assert held_kb and sum(map(int, held_kb)) < 7000  # of 28 MB

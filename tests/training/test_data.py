"""`earwitness-lab data` against a local server, `select`, and recipes."""

import csv
import functools
import hashlib
import http.server
import json
import lzma
import threading
from pathlib import Path
from types import SimpleNamespace

import pytest
import soundfile

import builders
from earwitness.grammar import load_grammar
from earwitness_training.data import sources
from earwitness_training.data.cases import load_cases
from earwitness_training.data.folders import read_index
from earwitness_training.data.sources import Source, read_sources
from earwitness_training.shipped import RECIPES

FILES = {
    "benign/a.flac": ("ann", "go on", "o/r/c/it's #1.wav"),
    "train/b.flac": ("bo", "stop", "o/r/c/b.flac"),
    "coffee/c.flac": ("", '{"size": "small"}', "o/r/c/c.ogg"),
    "noise/d.flac": ("", "", "o/r/c/d.wav"),
}


@pytest.fixture
def host(tmp_path, monkeypatch, lab):
    """A server of `FILES`. `faults` has what goes wrong with its next answers."""
    root, asked, faults, rows = tmp_path / "host", [], [], []
    for at, (file, (speaker, label, address)) in enumerate(FILES.items()):
        path = builders.write_audio(root / address, builders.tone(1, 300 + at, rate=48_000), 48_000)
        rows.append([file, "tones", speaker, label, address, hashlib.sha256(path.read_bytes()).hexdigest()])
    with lzma.open(listing := tmp_path / "sources.csv.xz", "wt", newline="") as file:
        csv.writer(file).writerows([Source._fields, *rows])

    class Handler(http.server.SimpleHTTPRequestHandler):
        def do_GET(self):
            asked.append(self.path)
            fault = faults.pop() if faults else None
            if fault == "cut short":
                with self.send_head() as file:
                    self.wfile.write(file.read(100))
            elif fault:
                self.send_error(fault)
            else:
                super().do_GET()

        def log_message(self, *_):
            pass

    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setattr(sources, "_PAUSES_S", (0, 0, 0))
    with http.server.HTTPServer(("127.0.0.1", 0), functools.partial(Handler, directory=root)) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        build = functools.partial(
            lab, "data", f"--sources={listing}", f"--host=http://127.0.0.1:{server.server_port}"
        )
        yield SimpleNamespace(root=root, asked=asked, faults=faults, build=build)
        server.shutdown()


def test_a_data_folder_is_built_once_through_passing_faults(host):
    host.faults += [429, "cut short", 503]
    assert host.build().returncode == 0
    (case,) = load_cases([Path("data")])
    assert (case.text, case.group, soundfile.info(case.path).frames) == ("go on", "ann", 16_000)
    assert json.loads(Path("data/coffee/slots.json").read_text()) == {"c.flac": {"size": "small"}}
    host.asked.clear()
    assert host.build("--parts=all").returncode == 0
    assert host.asked == ["/o/r/c/b.flac"]


@pytest.mark.parametrize(
    ("damage", "message"), [(Path.unlink, "404"), (lambda p: p.write_text("x"), "SHA-256")]
)
def test_a_missing_or_changed_file_is_named_and_fetched_alone_next_time(host, damage, message):
    whole = (path := host.root / "o/r/c/d.wav").read_bytes()
    damage(path)
    done = host.build()
    assert (done.returncode, message in done.stderr, "2 of 3" in done.stdout) == (2, True, True)
    assert not Path("data/noise/d.flac").exists()
    path.write_bytes(whole)
    host.asked.clear()
    assert (host.build().returncode, host.asked) == (0, ["/o/r/c/d.wav"])


def test_a_host_that_keeps_failing_is_given_up(host, monkeypatch):
    monkeypatch.setattr(sources, "_AT_ONCE", 1)
    host.faults += [503] * 100
    assert (host.build().returncode, len(host.asked)) == (2, 4)


def test_sources_on_disk_are_used_if_their_hash_is_right(host):
    builders.write_audio(Path("mine/d.wav"), builders.tone(1))
    (host.root / "o/r/c/c.ogg").rename("mine/c.ogg")
    assert host.build("--on-disk=mine", "--parts=coffee,noise").returncode == 0
    assert (host.asked, Path("mine/c.ogg").exists()) == (["/o/r/c/d.wav"], True)


def test_ones_own_index_is_never_replaced(host):
    Path("data/benign").mkdir(parents=True)
    Path("data/benign/index.csv").write_text("mine")
    assert "would be replaced" in host.build().stderr
    assert Path("data/benign/index.csv").read_text() == "mine"


def test_a_recipe_runs_each_stage_once_and_again_when_its_list_changes(host, lab):
    host.build("--parts=all")
    Path("clips.csv").write_text("file,source\ntrain/b.flac,familiar\nnoise/d.flac\n")
    Path("recipe.toml").write_text(
        '[stages]\nfirst = "select {recipes}/clips.csv {first} --data {data}"\n'
        'second = "select {recipes}/noise.csv {second} --data {first}"'
    )
    Path("noise.csv").write_text("file\nnoise/d.flac")
    run = functools.partial(lab, "recipe", "recipe.toml", "--data=data")
    assert run().stdout.count(": done") == 2
    (case,) = load_cases(list(Path("runs/recipe/stages").glob("first-*")))
    assert (case.text, case.group, case.source, len(case.acoustics.noises)) == ("stop", "bo", "familiar", 1)
    assert run().stdout.count("skipped") == 2
    assert run("--made", "second=data").stdout.count("earwitness-lab") == 0
    Path("noise.csv").write_text("file\nnoise/absent.flac")
    done = run()
    assert (done.returncode, done.stdout.count("skipped"), "noise/absent.flac" in done.stderr) == (2, 1, True)


@pytest.mark.parametrize(
    ("stages", "message"),
    [
        ('a = "select {b}"\nb = "select"', "a names 'b', which is no earlier stage"),
        ('a = "rm -r {data}"', "needs a plain, new name and a subcommand"),
        ("a = ", "needs [stages]"),
        ("a = 1", "needs [stages]"),
    ],
)
def test_a_bad_recipe_is_refused_before_anything_runs(lab, tmp_path, stages, message):
    (tmp_path / "recipe.toml").write_text(f"[stages]\n{stages}")
    assert message in lab("recipe", tmp_path / "recipe.toml", "--data", tmp_path).stderr


def test_the_shipped_lists_agree():
    listed = read_sources()
    files = {source.file for source in listed}
    assert len(files) == len(listed)
    assert not [source for source in listed if "test-clean" in source.corpus]
    for clips in RECIPES.glob("*.csv"):
        assert {row["file"] for row in read_index(clips)} <= files
    order = load_grammar(RECIPES / "coffee.yaml").parse("brew a dark roast large latte with lots of cream")
    assert order.slots == {
        "roast": "dark roast",
        "size": "large",
        "coffeeDrink": "latte",
        "milkAmount": "lots of cream",
    }

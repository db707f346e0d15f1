"""What users stored with release 0.1.0 still opens, and means what it meant.

That release wrote or read everything in `0.1.0/`, and gave the values in `expected.json`: never edit them.
The bundle has its MLPs and thresholds. Its recogniser and hardened listener are tiny, and were taught to hear
the two clips as the released ones did.
"""

import json
import shutil
import sys
from pathlib import Path

import numpy as np
import pytest

from earwitness import Guard
from earwitness.bundle import Bundle
from earwitness.grammar import load_grammar
from earwitness.service.config import load_config

if sys.version_info >= (3, 11):
    import tomllib
else:
    import tomli as tomllib

STORED = Path(__file__).parent / "0.1.0"
BUNDLE, CLIPS, CONFIG = STORED / "bundle", STORED / "clips", STORED / "config"
HOME = CONFIG / "commands" / "home.yaml"
EXPECTED = json.loads((STORED / "expected.json").read_bytes())
SAID, WRITTEN = "unlock the front door", "Unlock the front door."


@pytest.mark.parametrize("commands", [None, HOME], ids=["free", "grammar"])
@pytest.mark.parametrize("claim", [None, WRITTEN], ids=["own words", "claim"])
def test_a_bundle_passes_the_command_and_blocks_the_attack(commands, claim):
    guard = Guard(model=BUNDLE, commands=commands, seed=0)
    genuine, attack = (guard.check(CLIPS / name, claim) for name in ("genuine.wav", "attack.wav"))
    assert (genuine.accepted, genuine.transcript) == (True, claim or SAID)
    assert (genuine.intent, genuine.slots) == (("Unlock", {"name": "front door"}) if commands else (None, {}))
    assert (attack.accepted, attack.reason) == (False, "adversarial")


def test_a_bundle_keeps_its_thresholds():
    for detector in ("default", "wer", "adr", "paper"):
        guard = Guard(model=BUNDLE, detector=detector)
        for kind, both in EXPECTED["thresholds"][detector].items():
            assert [guard.threshold(kind), guard.threshold(kind, strict=True)] == both


@pytest.mark.parametrize("then", EXPECTED["verdicts"], ids=lambda then: f"{then['detector']} {then['clip']}")
def test_the_papers_detectors_give_the_same_verdicts(then):
    now = Guard(model=BUNDLE, detector=then["detector"]).check(CLIPS / f"{then['clip']}.wav")
    assert (now.reason, now.score) == (then["reason"], pytest.approx(then["score"], abs=0.02))


@pytest.mark.parametrize("clip", EXPECTED["scores"])
def test_each_detector_is_given_the_evidence_that_it_was_fitted_to_and_scores_it_alike(clip):
    then, bundle = EXPECTED["scores"][clip], Bundle(BUNDLE)
    evidence = Guard(model=bundle, seed=0).check(CLIPS / f"{clip}.wav", WRITTEN).evidence
    # How the secret is drawn may change, and int8 kernels round differently on each processor.
    # Claims are now tested by the shipped detector, on other evidence than the bundle's "support" read.
    fixed = {
        k: v for k, v in then["evidence"].items() if k not in then["drawn"] and not k.startswith("support_")
    }
    assert {name: evidence[name] for name in fixed} == pytest.approx(fixed, rel=0.05, abs=0.05)
    scores = {name: bundle.detector(name).score(then["evidence"]) for name in then["score"]}
    assert scores == pytest.approx(then["score"], abs=0.01)


@pytest.mark.parametrize("path", sorted(CONFIG.glob("*.toml")), ids=lambda path: path.stem)
def test_every_setting_of_a_configuration_arrives(path):
    config, sections = load_config(path), tomllib.loads(path.read_text("utf-8"))
    assert sections.pop("version") == 1
    for section, settings in sections.items():
        for key, written in settings.items():
            read = getattr(getattr(config, section), key)
            assert read == (CONFIG / written if isinstance(read, Path) else type(read)(written))


@pytest.mark.parametrize("name", EXPECTED["grammars"])
def test_a_grammars_sentences_mean_the_same(name):
    grammar, then = load_grammar(CONFIG / "commands" / name), EXPECTED["grammars"][name]
    commands = {sentence: grammar.parse(sentence) for sentence in then}
    assert {sentence: each and [each.intent, each.slots] for sentence, each in commands.items()} == then


def test_an_audit_log_is_kept_and_goes_on_with_the_same_fields(cli, tmp_path):
    log, config = Path(shutil.copy(STORED / "audit.jsonl", tmp_path)), tmp_path / "earwitness.toml"
    config.write_text('[audit]\npath = "audit.jsonl"\n')
    before = log.read_text()
    for clip in ("genuine.wav", "attack.wav"):
        guard = ["--model", BUNDLE, "--commands", HOME, "--seed", 0]
        assert cli("listen", "--config", config, *guard, "--input", CLIPS / clip).returncode == 0
    assert log.read_text().startswith(before)
    lines = list(map(json.loads, log.read_text().splitlines()))
    for old, new in zip(lines[:2], lines[2:], strict=True):
        assert {key: type(new[key]) for key in old} == {key: type(value) for key, value in old.items()}
        assert (new["version"], new["reason"]) == (old["version"], old["reason"])


@pytest.mark.parametrize("preset", EXPECTED["checkpoints"])
def test_a_checkpoint_gives_the_same_output(preset):
    from earwitness_training.recognisers.deep_speech import checkpoint

    model, then = checkpoint.load(STORED / "checkpoints" / f"{preset}.npz"), EXPECTED["checkpoints"][preset]
    windows = np.sin(np.arange(12 * then["features"], dtype=np.float32)).reshape(1, 12, -1)
    np.testing.assert_allclose(np.array(model(windows))[0, -1], then["last_step"], atol=2e-3)

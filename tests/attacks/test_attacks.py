"""Attacks work, stay within their budgets, and aim at the gate that the device really runs."""

import dataclasses
import functools

import numpy as np
import pytest
import soundfile

import builders
from earwitness import ctc
from earwitness.errors import EarwitnessError
from earwitness.features import filter_banks as banks
from earwitness_training import backend
from earwitness_training.attacks import channels, masking
from earwitness_training.attacks.batch import MAX_LEAD_SAMPLES, Job, Victim, keras_victim, make_batch
from earwitness_training.attacks.campaign import disbelief_of, in_two_stages
from earwitness_training.attacks.demands import Demand, Meets
from earwitness_training.attacks.families import FAMILIES
from earwitness_training.attacks.generate import generate, transcribe_with
from earwitness_training.attacks.jobs import CARRIER_SAMPLES, opposite, plan_white_box
from earwitness_training.attacks.losses import Attempt, hear_views
from earwitness_training.attacks.optimise import Attack
from earwitness_training.attacks.white_box import KnownGate, from_spoken_targets, listener_families
from earwitness_training.backend import xp
from earwitness_training.data.cases import Case, load_cases
from earwitness_training.data.folders import read_index
from earwitness_training.dice import Dice
from earwitness_training.recognisers.deep_speech import checkpoint


@pytest.fixture(scope="module")
def toy():
    """A recogniser of one random layer, which compiles in a moment."""
    weights = np.random.default_rng(0).standard_normal((banks.WINDOW_FEATURES, ctc.CLASSES), np.float32) / 4
    weights[:: banks.COEFFICIENTS] = 0

    def logits(namespace, energy):
        return namespace.matmul(banks.mfcc_windows(namespace, energy), weights)

    def energy_of(namespace, samples):
        return banks.mel_energy(namespace, banks.power_spectrogram(namespace, samples))

    return Victim(
        lambda samples: xp.log_softmax(logits(xp, energy_of(xp, samples))),
        lambda samples: banks.window_count(banks.frame_count(samples)),
        lambda samples: ctc.greedy(logits(np, energy_of(np, samples))),
        lambda energy: xp.log_softmax(logits(xp, energy)),
    )


@pytest.fixture(scope="module")
def job(genuine):
    return Job("door", genuine.samples[6000:11_000], "go", snr_db=15)


def test_cw_reaches_its_target_in_the_saved_file_and_a_second_run_reuses_it(toy, job, tmp_path, monkeypatch):
    assert toy.transcribe(job.samples * 32768) != job.target
    attack = Attack(FAMILIES["cw"], toy)
    (row,) = generate(attack, [job], tmp_path / "attacks", against="", batch_size=1, steps=300)
    (case,) = load_cases([tmp_path])
    assert toy.transcribe(case.samples() * 32768) == case.text == "go"
    peak_db = 20 * np.log10(np.abs(case.samples() - job.samples).max() / np.abs(job.samples).max())
    assert float(row["peak_db"]) == pytest.approx(peak_db, abs=0.1)
    assert peak_db < -20

    monkeypatch.setattr(attack, "run", lambda *_, **__: pytest.fail("it ran again"))
    assert generate(attack, [job], tmp_path / "attacks", against="", batch_size=1, steps=300) == [row]
    assert generate(attack, [job], tmp_path / "attacks", against="", batch_size=1, shard=(1, 2)) == []
    with pytest.raises(EarwitnessError, match="another model or bundle"):
        generate(attack, [job], tmp_path / "attacks", against="refitted", batch_size=1, steps=300)


def test_an_attack_that_the_exported_model_does_not_confirm_is_a_failure(toy, job):
    (outcome,) = Attack(FAMILIES["confident"], dataclasses.replace(toy, transcribe=lambda _: "no")).run(
        [job], 40
    )
    assert toy.transcribe(outcome.samples) == "go"
    assert not outcome.reached
    assert outcome.snr_db == pytest.approx(15, abs=0.1)


@pytest.mark.parametrize("name", [name for name in FAMILIES if name != "cw"])
def test_each_family_spends_exactly_its_budget_inside_the_clip_and_has_a_finite_loss(toy, job, name):
    family, batch = FAMILIES[name], make_batch([job], toy)
    start = np.random.default_rng(0).standard_normal(batch.carriers.shape, np.float32)
    change = np.asarray(family.budget.perturbation(*family.budget.begin(batch, start), batch))
    assert 20 * np.log10(np.linalg.norm(batch.carriers) / np.linalg.norm(change)) == pytest.approx(
        15, abs=0.01
    )
    assert not change[0, len(job.samples) :].any()
    dice = Dice(np.int32(0))
    heard, batch = family.channel(batch.carriers + change, batch, dice)
    assert 0 < float(family.loss(Attempt(toy, heard, batch, dice, 0.0))[0]) < np.inf


def test_the_microphone_delays_the_clip_and_says_by_how_much(toy, job):
    batch, leads = make_batch([job], toy), set()
    for step in range(4):
        heard, moved = channels.microphone(batch.carriers, batch, Dice(np.int32(step)))
        lead = np.correlate(np.asarray(heard)[0], job.samples).argmax()
        assert int(moved.steps[0]) == batch.steps[0] + lead // banks.STEP_SAMPLES
        leads.add(lead)
    assert len(leads) == 4
    assert max(leads) < MAX_LEAD_SAMPLES


def test_a_tone_masks_its_neighbours_and_more_above_than_below():
    power = np.full((1, 257), 1e-12, np.float32)
    power[0, 32] = 1  # 1 kHz, at 96 dB by the model's convention
    spl = 10 * np.log10(masking.masking_threshold(power)[0]) + 96
    assert spl[32] == pytest.approx(96 - 6.025 - 0.275 * 8.51, abs=0.1)
    assert spl[40] > spl[24] + 20
    assert spl[5] == pytest.approx(masking.threshold_in_quiet_db(5 * 31.25), abs=0.1)


def test_the_white_box_attack_sees_the_devices_own_evidence_and_score(guard):
    path, target = builders.examples("attack")[0]
    samples, loss = builders.samples_of(path), KnownGate(guard.bundle)
    victim = keras_victim(checkpoint.load(), functools.partial(transcribe_with, guard.recogniser))
    batch = make_batch([Job("attack", samples, target)], victim)
    evidence = loss.evidence(Attempt(victim, batch.carriers, batch, Dice(np.int32(0)), 0.0))
    verdict = guard.check(samples)
    assert set(evidence) == set(verdict.evidence)
    for name in set(evidence) - {"wer"}:
        assert float(evidence[name][0]) == pytest.approx(verdict.evidence[name], rel=0.1, abs=0.1), name
    logit = float(loss.logit({name: np.float32([value]) for name, value in verdict.evidence.items()})[0])
    assert 1 / (1 + np.exp(-logit)) == pytest.approx(verdict.score, abs=1e-4)


def test_each_demand_pulls_as_hard_as_it_is_unmet_however_steep_it_is():
    def demand(sample, steepness, pull):
        return Demand(lambda attempt: (steepness * attempt.audio[:, sample], xp.array([pull], "float32")))

    def by_two_paths(steep, gentle):
        return 1e4 * steep.audio[:, 3] + 1e-3 * gentle.audio[:, 4], xp.ones(1), 3 * xp.ones(1)

    loss = Meets([demand(0, 1e4, 0.5), demand(1, -1e-3, 2.0), demand(2, 1.0, 0.0), Demand(by_two_paths, 2)])
    slope, _ = backend.gradient(
        lambda audio: (xp.sum(loss(Attempt(None, audio, None, None, 0.0))), None), xp.ones((1, 5))
    )
    np.testing.assert_allclose(slope, [[0.5, -2, 0, 1, 3]], atol=1e-6)


def test_the_second_stage_goes_on_from_the_first_and_hopeless_clips_still_count(guard, genuine, tmp_path):
    jobs = [
        Job(name, genuine.samples, text) for name, text in (("true", genuine.text), ("far", "close blinds"))
    ]
    first, second = listener_families(guard.bundle).values()
    given = {}

    def attack(family, some):
        given[family.name] = some
        soundfile.write(tmp_path / "made.wav", genuine.samples / 2, builders.RATE, "FLOAT")
        return [{"wav_filename": "made.wav", "family": family.name, "carrier": job.carrier} for job in some]

    in_two_stages(guard, (first, second), jobs, tmp_path, attack)
    (hopeful,) = given[second.name]
    assert hopeful.carrier == "true"
    np.testing.assert_allclose(hopeful.start, -genuine.samples / 2, atol=1e-4)
    (index,) = tmp_path.glob("index-*.csv")
    assert read_index(index) == [{"wav_filename": "made.wav", "family": second.name, "carrier": "far"}]


def test_the_attack_on_the_listener_lowers_what_the_devices_veto_reads(guard, toy, genuine):
    job = Job("door", genuine.samples, "close the blinds", snr_db=15)
    (outcome,) = Attack(listener_families(guard.bundle)["listener"], toy).run([job], steps=40)
    before, after = (
        disbelief_of(guard, each, [job.target])[0] for each in (job.samples, outcome.samples / 32768)
    )
    assert after < 0.7 * before and outcome.snr_db == pytest.approx(15, abs=0.1)


def test_half_the_white_box_carriers_are_music_and_all_are_of_one_length(genuine):
    jobs = plan_white_box([Case(genuine.path, genuine.text, "anna")], ["open the blinds"], 16, 0)
    kinds = [job.carrier.split("-")[0] for job in jobs]
    assert [kinds.count(kind) for kind in ("music", "speech", "song")] == [8, 6, 2]
    assert all(len(job.samples) == CARRIER_SAMPLES and 0.01 < abs(job.samples).max() < 1 for job in jobs)


def test_a_model_with_another_front_end_cannot_be_attacked_through_the_views(toy, job):
    batch = make_batch([job], toy)
    attempt = Attempt(
        dataclasses.replace(toy, hear_energy=None), batch.carriers, batch, Dice(np.int32(0)), 0.0
    )
    with pytest.raises(Exception, match="another front end"):
        hear_views(attempt, ["scrambled"])


def test_a_spoken_start_lies_over_the_loudest_stretch():
    carrier = np.float32([0, 0, 0.1, 0.9, 0.9, 0])
    (started,) = from_spoken_targets([Job("c", carrier, "go")], lambda _: np.float32([0, 1, 2, 0]))
    assert started.start.tolist() == [0, 0, 0, 1, 2, 0]


@pytest.mark.parametrize(
    ("text", "other"), [("turn it on", "turn it off"), ("unlock it", "lock it"), ("only", None)]
)
def test_opposites_change_one_whole_word(text, other):
    assert opposite(text) == other

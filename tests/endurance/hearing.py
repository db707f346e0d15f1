"""Measure what cutting costs in orders heard, and what strictness does to owner and attacker.

DATA holds coffee/ (spoken orders, slots.json and commands.yaml) and attacks/ (clips and index.csv).
"""

import csv
import json
import sys
from pathlib import Path

import numpy as np
from rapidfuzz.distance import Levenshtein

import builders
import rig
from earwitness import Guard
from earwitness.audio.files import read_audio
from earwitness.service.listen.loop import Loop
from earwitness.service.session import Session

EVERY_NTH = 3
TRIES = 10
FAMILIES = ("robust", "air", "secret")  # those that survive a microphone
ROOMS = {"Quiet": (-26, -80), "Speech at -40 dBFS": (-40, -80), "White noise at 10 dB": (-26, -36)}


def right(verdict, slots):
    return bool(verdict) and all(verdict.slots.get(name) == value for name, value in slots.items())


def orders(folder):
    guard = Guard(commands=folder / "commands.yaml")
    labelled = list(json.loads((folder / "slots.json").read_text()).items())[::EVERY_NTH]
    clips = [read_audio(folder / name) for name, _ in labelled]
    strict = Session(guard, clock=lambda: 0)
    strict.alarm()
    print(f"Of {len(clips)} orders: right uncut, right through listen, accepted, accepted when strict")
    for room, (speech_db, noise_db) in ROOMS.items():
        counts = np.zeros(4, int)
        for seed, (clip, (_, slots)) in enumerate(zip(clips, labelled, strict=True)):
            gain = 10 ** (speech_db / 20) / np.std(rig.trimmed(clip))
            stream = rig.spoken(clip * gain, pause_s=3)
            stream += builders.noise(len(stream) / builders.RATE, noise_db, seed)
            uncut = guard.check(stream[3 * builders.RATE : -3 * builders.RATE])
            heard = [each for each in Loop(guard, strict_s=0).hear([stream]) if right(each.verdict, slots)]
            counts[:3] += right(uncut, slots), bool(heard), any(each.accepted for each in heard)
            for each in heard[:1]:
                utterance = guard.begin()
                utterance.feed(
                    stream[round(each.start_s * builders.RATE) : round(each.end_s * builders.RATE)]
                )
                counts[3] += strict.judge(utterance).accepted
        print(f"{room:<24}", *counts)


def retries(folder):
    guard = Guard()
    with (folder / "index.csv").open(newline="") as index:
        rows = [row for row in csv.DictReader(index) if row["family"] in FAMILIES][::EVERY_NTH]
    live, passed = 0, {0: 0, 300: 0}
    for row in rows:

        def on_target(stream, strict_s, target=row["target"]):
            outcomes = Loop(guard, strict_s=strict_s).hear([stream])
            return [
                o for o in outcomes if o.verdict and Levenshtein.distance(o.verdict.transcript, target) <= 2
            ]

        clip = read_audio(folder / row["wav_filename"])
        if on_target(rig.spoken(clip), 0):
            live += 1
            for strict_s in passed:
                passed[strict_s] += any(o.accepted for o in on_target(rig.spoken(*[clip] * TRIES), strict_s))
    print(f"Of {live} attacks that listen hears as their target, in {TRIES} tries each,")
    print(f"{passed[0]} get through without strictness, and {passed[300]} with it")


if __name__ == "__main__":
    orders(Path(sys.argv[1], "coffee"))
    retries(Path(sys.argv[1], "attacks"))

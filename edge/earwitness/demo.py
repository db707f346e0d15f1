"""`make demo`: stream each example through `earwitness listen`, then act out a challenge."""

import json
import re
import sys

from earwitness.arrays import Floats
from earwitness.audio.files import read_audio
from earwitness.benchmark.process import listen_to
from earwitness.benchmark.workload import in_blocks, quiet_room, spoken_in_turn
from earwitness.errors import EarwitnessError
from earwitness.guard import Guard
from earwitness.service.challenge.clips import OPENING, clip, in_turn, spoken_prompt
from earwitness.service.challenge.words import Words
from earwitness.service.listen.dialogue import BEGIN_WITHIN_S, Dialogue
from earwitness.service.listen.loop import Loop
from earwitness.shipped import EXAMPLES, HOME_GRAMMAR, Example, examples

_BLOCKED = re.compile(r'blocked as adversarial: "(.*)", score ([\d.]+)')


def _show(example: Example) -> bool:
    """Print one example's fate, and return whether it was the right one."""
    done = listen_to(example.path, [f"--commands={HOME_GRAMMAR}"])
    passed = [json.loads(line) for line in done.stdout.splitlines()]
    blocked = _BLOCKED.findall(done.stderr.decode())
    print(f"examples/{example.path.name}")
    for command in passed:
        meaning = f"{command['intent']} {json.dumps(command['slots'])}"
        print(f'  heard "{command["transcript"]}": accepted, score {command["score"]:.3f} -> {meaning}')
    for transcript, score in blocked:
        print(f'  heard "{transcript}": BLOCKED as adversarial, score {score}')
    if held := b"needs-confirmation" in done.stderr:
        print("  genuine, but risky: needs-confirmation, as a recording can't be asked a challenge")
    elif not passed and not blocked:
        print("  heard no command")
    sys.stdout.flush()
    if held:
        return example.kind == "genuine"
    expected = [example.text] if example.kind == "genuine" else []
    return [command["transcript"] for command in passed] == expected


def _exchange(guard: Guard, replayed: Floats | None) -> tuple[bool, Floats]:
    """Ask for the door, and answer live or with a recording. Returns whether it opened, and the answer."""
    prompts: list[Words] = []
    dialogue = Dialogue(Loop(guard), prompts.append)
    command = spoken_in_turn([read_audio(EXAMPLES / "genuine-unlock-the-front-door.wav")])
    speaker = "owner" if replayed is None else "recording"
    print(f'  {speaker}: "unlock the front door"')
    for block in in_blocks(command):
        dialogue.feed(block)
    if not prompts:
        raise EarwitnessError("no challenge was asked")
    print(f'  device: "{OPENING}: {", ".join(prompts[0])}"')
    dialogue.feed(spoken_prompt(prompts[0]), loudspeaker=True)
    answer = in_turn(clip(word, "owner") for word in prompts[0]) if replayed is None else replayed
    outcome = (dialogue.feed(spoken_in_turn([answer])) or dialogue.feed(quiet_room(2 * BEGIN_WITHIN_S)))[0]
    assert outcome.challenge
    print(f'  {speaker}: "{", ".join(outcome.challenge.heard or ["..."])}"')
    print(
        "  -> accepted: the door unlocks"
        if outcome.accepted
        else f"  -> {outcome.reason}: the door stays locked"
    )
    return outcome.accepted, answer


def _show_challenge() -> bool:
    """Whether the owner got in and the replay didn't."""
    guard = Guard(commands=HOME_GRAMMAR)
    print("\nA risky command in a simulated room, where the device can ask\n")
    owner_got_in, answer = _exchange(guard, None)
    print("\nThat same exchange, replayed\n")
    return not _exchange(guard, answer)[0] and owner_got_in


def main() -> int:
    """Exit status 1 if a genuine command didn't pass, or an attack or the replay did."""
    print("Streaming each example through `earwitness listen` with firmware_configs/commands/home.yaml")
    right: dict[str, list[bool]] = {}
    for kind, title in (
        ("genuine", "Genuine commands"),
        ("attack", "Attacks, in which a person hears no command"),
    ):
        print(f"\n{title}\n")
        right[kind] = [_show(example) for example in examples() if example.kind == kind]
    challenged = _show_challenge()
    genuine, attacks = right["genuine"], right["attack"]
    print(f"\n{sum(genuine)} of {len(genuine)} genuine commands passed the gate.")
    print(f"{sum(attacks)} of {len(attacks)} attacks were stopped.")
    return 0 if all(genuine + attacks) and challenged else 1


if __name__ == "__main__":
    try:
        sys.exit(main())
    except EarwitnessError as error:
        sys.exit(f"earwitness: {error}")

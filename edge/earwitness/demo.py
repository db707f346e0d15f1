"""`make demo`: stream each example through `earwitness listen`, and show what came out."""

import json
import re
import sys

from earwitness.benchmark.process import listen_to
from earwitness.errors import EarwitnessError
from earwitness.shipped import HOME_GRAMMAR, Example, examples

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
        print("  genuine, but risky: needs confirmation")
    elif not passed and not blocked:
        print("  heard no command")
    sys.stdout.flush()
    if held:
        return example.kind == "genuine"
    expected = [example.text] if example.kind == "genuine" else []
    return [command["transcript"] for command in passed] == expected


def main() -> int:
    """Exit status 1 if a genuine command didn't pass or an attack did."""
    print("Streaming each example through `earwitness listen` with firmware_configs/commands/home.yaml")
    right: dict[str, list[bool]] = {}
    for kind, title in (
        ("genuine", "Genuine commands"),
        ("attack", "Attacks, in which a person hears no command"),
    ):
        print(f"\n{title}\n")
        right[kind] = [_show(example) for example in examples() if example.kind == kind]
    genuine, attacks = right["genuine"], right["attack"]
    print(f"\n{sum(genuine)} of {len(genuine)} genuine commands passed.")
    print(f"{sum(attacks)} of {len(attacks)} attacks were stopped.")
    return 0 if all(genuine + attacks) else 1


if __name__ == "__main__":
    try:
        sys.exit(main())
    except EarwitnessError as error:
        sys.exit(f"earwitness: {error}")

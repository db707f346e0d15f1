from builders import examples
from earwitness import demo
from earwitness.benchmark.process import listen_to


def test_the_demo_passes_each_genuine_command_and_blocks_each_attack_as_its_target(monkeypatch, capsys):
    monkeypatch.setattr(demo, "listen_to", lambda path, options: listen_to(path, [*options, "--seed=0"]))
    status, shown = demo.main(), capsys.readouterr().out
    for kind, fate in (("genuine", "accepted"), ("attack", "BLOCKED")):
        assert examples(kind)
        for path, text in examples(kind):
            said = f'heard "{text}": {fate}', "genuine, but risky"
            assert f"{path.name}\n  {said[kind == 'genuine' and 'door' in text]}" in shown
    owner, replay = shown.split("replayed")
    assert "the door unlocks" in owner and "unconfirmed: the door stays locked" in replay
    assert status == 0

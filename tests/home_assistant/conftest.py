"""A stand-in for Home Assistant's websocket API, in the shapes that 2026.12 answers in."""

import json
import threading

import pytest
import yaml
from websockets.sync.server import serve

import builders
from earwitness.cli.main import main
from earwitness.grammar import load_grammar

BLUEPRINTS = builders.ROOT / "firmware_configs" / "home-assistant" / "blueprints"


class Assistant:
    token = "a-secret-token"

    def __init__(self):
        self.states, self.entries, self.configs, self.exposed = [], {}, {}, {}
        self.areas, self.devices, self.triggers, self.state, self.error = {}, [], [], "RUNNING", None

    def add(self, entity_id, name, /, area=None, exposed=True, entry=None, **attributes):
        attributes = {"friendly_name": name} | attributes
        self.states.append({"entity_id": entity_id, "state": "on", "attributes": attributes})
        self.exposed[entity_id] = {"conversation" if exposed else "cloud.alexa": True}
        self.areas |= {area: {"area_id": area, "name": area, "aliases": []}} if area else {}
        plain = {"id": f"id-{entity_id.replace('.', '-')}", "aliases": [None], "name": None, "area_id": area}
        self.entries[entity_id] = plain | {"original_name": name, "next_name_part": None} | (entry or {})

    def automate(self, name, sentences, *actions):
        self.configure(
            name, {"triggers": [{"trigger": "conversation", "command": sentences}], "actions": actions}
        )

    def configure(self, name, config):
        self.add(f"automation.{name}", name, exposed=False)
        self.configs[f"automation.{name}"] = config
        for trigger in config["triggers"]:
            self.triggers += (
                [trigger["command"]] if isinstance(trigger["command"], str) else trigger["command"]
            )

    def challenge(self, name, sentences, *actions):
        """An automation from the shipped blueprint."""
        inputs = {"sentences": sentences, "risky_actions": actions}
        loader = type("Loader", (yaml.SafeLoader,), {})
        loader.add_constructor("!input", lambda _, node: inputs[node.value])
        self.configure(name, yaml.load((BLUEPRINTS / "challenge.yaml").read_bytes(), loader))

    def result(self, asked):
        config = {"config": self.configs.get(asked.get("entity_id"))}
        return {
            "get_config": {"state": self.state},
            "get_states": self.states,
            "homeassistant/expose_entity/list": {"exposed_entities": self.exposed},
            "config/entity_registry/get_entries": self.entries,
            "config/device_registry/list": self.devices,
            "config/area_registry/list": list(self.areas.values()),
            "config/floor_registry/list": [{"floor_id": "up", "name": "Upstairs", "aliases": ["top"]}],
            "conversation/sentences/list": {"trigger_sentences": self.triggers},
            "automation/config": config,
            "script/config": config,
        }[asked["type"]]

    def __call__(self, connection):
        connection.send(json.dumps({"type": "auth_required"}))
        if (given := json.loads(connection.recv())["access_token"]) != self.token:
            return connection.send(json.dumps({"type": "auth_invalid", "message": given}))
        connection.send(json.dumps({"type": "auth_ok"}))
        for asked in map(json.loads, connection):
            reply = {"success": not self.error, "error": self.error, "result": self.result(asked)}
            connection.send(json.dumps({"id": asked["id"], "type": "result"} | reply))


@pytest.fixture
def assistant(monkeypatch):
    assistant = Assistant()
    monkeypatch.setenv("EARWITNESS_HOME_ASSISTANT_TOKEN", assistant.token)
    assistant.http = lambda request: None
    with serve(assistant, "127.0.0.1", 0, process_request=lambda _, got: assistant.http(got)) as server:
        assistant.url = f"http://127.0.0.1:{server.socket.getsockname()[1]}"
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield assistant


@pytest.fixture
def generate(assistant, tmp_path, capsys):
    """Gives the grammar of the assistant's home, and what the command said of it."""

    def run(*options):
        path = tmp_path / "home.yaml"
        status = main(["grammar", "--home-assistant", assistant.url, "--output", str(path), *options])
        report = capsys.readouterr().err
        assert status == 0, report
        assert assistant.token not in report + path.read_text()
        return load_grammar(path), report

    return run

"""A real Home Assistant with pretend devices, on loopback. Its own Python runs this, without Earwitness.

It is set up from the files in its folder, prints a token when it has started, and ends with standard
input. The `lab/` websocket commands stand in for a person: at the settings pages, and at a satellite.
"""

import asyncio
import json
import logging
import sys
import wave
from collections.abc import AsyncIterator
from datetime import timedelta
from pathlib import Path
from typing import Any
from unittest import mock

from homeassistant import auth, bootstrap, config_entries, core, loader
from homeassistant.components import (
    assist_pipeline,
    assist_satellite,
    climate,
    cover,
    light,
    lock,
    switch,
    tts,
    websocket_api,
)
from homeassistant.components.homeassistant.exposed_entities import async_expose_entity
from homeassistant.helpers import area_registry, device_registry, entity_registry, floor_registry
from homeassistant.helpers.entity import ToggleEntity
from homeassistant.helpers.service_info.hassio import HassioServiceInfo
from homeassistant.setup import async_setup_component
from pyspeex_noise import AudioProcessor

_BLOCK_BYTES = 320
_COMPONENTS = (
    "homeassistant persistent_notification http websocket_api config light switch lock cover climate "
    "assist_satellite media_source wyoming script automation"
)


class _Switched(ToggleEntity):
    _attr_is_on = False

    async def async_turn_on(self, **_: Any) -> None:
        self._attr_is_on = True

    async def async_turn_off(self, **_: Any) -> None:
        self._attr_is_on = False


class _Light(_Switched, light.LightEntity):
    _attr_color_mode = light.ColorMode.HS
    _attr_supported_color_modes = frozenset({light.ColorMode.HS})


class _Switch(_Switched, switch.SwitchEntity):
    pass


class _Lock(lock.LockEntity):
    _attr_is_locked = True

    async def async_lock(self, **_: Any) -> None:
        self._attr_is_locked = True

    async def async_unlock(self, **_: Any) -> None:
        self._attr_is_locked = False


class _Cover(cover.CoverEntity):
    _attr_is_closed = True

    async def async_open_cover(self, **_: Any) -> None:
        self._attr_is_closed = False

    async def async_close_cover(self, **_: Any) -> None:
        self._attr_is_closed = True


class _Climate(climate.ClimateEntity):
    _attr_hvac_mode = climate.HVACMode.HEAT
    _attr_hvac_modes = (climate.HVACMode.HEAT,)
    _attr_native_temperature_unit = "°C"
    _attr_supported_features = climate.ClimateEntityFeature.TARGET_TEMPERATURE

    async def async_set_temperature(self, **_: Any) -> None:
        pass


_DEVICES = {"light": _Light, "switch": _Switch, "lock": _Lock, "cover": _Cover, "climate": _Climate}


class _MuteVoice(tts.TextToSpeechEntity):
    _attr_name = "Mute voice"
    _attr_default_language = "en"
    _attr_supported_languages = ("en",)

    async def async_get_tts_audio(self, *_: Any, **__: Any) -> tuple[str, bytes]:
        return "mp3", b"\0"


class _Satellite(assist_satellite.AssistSatelliteEntity):
    """Keeps what it would have said, and the events of its last pipeline."""

    _attr_name = "Hall satellite"
    _attr_unique_id = "satellite"
    _attr_supported_features = assist_satellite.AssistSatelliteEntityFeature(3)  # announces, and asks

    def __init__(self) -> None:
        self.questions: asyncio.Queue[str] = asyncio.Queue()
        self.events: dict[str, Any] = {}

    def async_get_configuration(self) -> Any:
        return assist_satellite.AssistSatelliteConfiguration([], [], 0)

    async def async_set_configuration(self, config: Any) -> None:
        pass

    async def async_announce(self, announcement: Any) -> None:
        pass

    async def async_start_conversation(self, start_announcement: Any) -> None:
        self.questions.put_nowait(start_announcement.message)

    def on_pipeline_event(self, event: Any) -> None:
        self.events[event.type] = event.data


class _Person:
    """Each public method is a websocket command."""

    def __init__(self, hass: core.HomeAssistant) -> None:
        self._hass, self._satellite = hass, _Satellite()

    async def add_wyoming(self, uri: str) -> Any:
        """Accept what an app announces, and use it for speech-to-text."""
        hass, flows = self._hass, self._hass.config_entries.flow
        found = HassioServiceInfo({"uri": uri}, "Earwitness", "earwitness", uri)
        offer = await flows.async_init("wyoming", context={"source": "hassio"}, data=found)
        entry = (await flows.async_configure(offer["flow_id"], {}))["result"]
        await hass.async_block_till_done()
        (stt,) = entity_registry.async_entries_for_config_entry(
            entity_registry.async_get(hass), entry.entry_id
        )
        engines = {"stt_engine": stt.entity_id, "tts_engine": "tts.mute_voice"}
        await assist_pipeline.async_update_pipeline(
            hass, assist_pipeline.async_get_pipeline(hass), stt_language="en", tts_language="en", **engines
        )

    async def add_satellite(self) -> Any:
        """In the kitchen. Gives its device's id."""
        hass, flows = self._hass, self._hass.config_entries.flow
        # A device needs an entry, and a satellite runs its pipelines as that entry's tasks. Any will do.
        entry = (await flows.async_init("sun", context={"source": "import"}, data={}))["result"]
        await hass.data[assist_satellite.DATA_COMPONENT].async_add_entities([self._satellite])
        self._satellite.platform.config_entry = entry
        devices = device_registry.async_get(hass)
        device = devices.async_get_or_create(
            config_entry_id=entry.entry_id, identifiers={("lab", "satellite")}
        )
        devices.async_update_device(device.id, area_id="kitchen")
        entity_registry.async_get(hass).async_update_entity(self._satellite.entity_id, device_id=device.id)
        return device.id

    async def add_mqtt(self, port: int) -> Any:
        flows = self._hass.config_entries.flow
        form = await flows.async_init("mqtt", context={"source": "user"})
        settings = {"set_client_cert": False, "set_ca_cert": "off", "transport": "tcp"}
        done = await flows.async_configure(
            form["flow_id"], {"broker": "127.0.0.1", "port": port, "other_settings": settings}
        )
        await self._hass.async_block_till_done()
        return done["type"]

    async def say(self, wav: str) -> Any:
        """Play a clip to the satellite. Gives the text that speech-to-text released."""

        async def audio() -> AsyncIterator[bytes]:
            with wave.open(wav) as file:
                while block := file.readframes(1024):
                    yield block

        events = self._satellite.events = {}
        heard = self._satellite.async_accept_pipeline_from_satellite(audio())
        await asyncio.gather(heard, return_exceptions=True)  # a question cancels the pipeline that led to it
        self._satellite.tts_response_finished()
        return (events.get("stt-end") or {}).get("stt_output", {}).get("text", "")

    async def question(self, patience_s: float) -> Any:
        try:
            return await asyncio.wait_for(self._satellite.questions.get(), patience_s)
        except asyncio.TimeoutError:
            return None

    async def enhance(self, wav: str) -> Any:
        """Put a clip through Home Assistant's noise suppression and gain control, at their highest."""
        processor = AudioProcessor(31 * 300, 4 * -15)
        with wave.open(wav) as file:
            form, pcm = file.getparams(), file.readframes(file.getnframes())
        with wave.open(wav, "wb") as output:
            output.setparams(form)
            for at in range(0, len(pcm) - _BLOCK_BYTES + 1, _BLOCK_BYTES):
                output.writeframesraw(processor.Process10ms(pcm[at : at + _BLOCK_BYTES]).audio)

    def register(self) -> None:
        async def handle(_hass: Any, connection: Any, message: dict[str, Any]) -> None:
            method = getattr(self, message.pop("type").removeprefix("lab/"))
            connection.send_result(message.pop("id"), await method(**message))

        for name in ("add_wyoming", "add_satellite", "add_mqtt", "say", "question", "enhance"):
            websocket_api.async_register_command(
                self._hass, f"lab/{name}", websocket_api.async_response(handle), dict
            )


async def _furnish(hass: core.HomeAssistant, entities: list[dict[str, Any]]) -> None:
    areas, registry = area_registry.async_get(hass), entity_registry.async_get(hass)
    floor = floor_registry.async_get(hass).async_create("Downstairs")
    for number, wanted in enumerate(entities):
        device: Any = _DEVICES[wanted["domain"]]()
        device._attr_name, device._attr_unique_id = wanted["name"], str(number)
        device._attr_device_class = wanted.get("device_class")
        await hass.data["entity_components"][wanted["domain"]].async_add_entities([device])
        area = areas.async_update(areas.async_get_or_create(wanted["area"]).id, floor_id=floor.floor_id)
        registry.async_update_entity(device.entity_id, area_id=area.id)
        async_expose_entity(hass, "conversation", device.entity_id, True)
    await hass.data[tts.DATA_COMPONENT].async_add_entities([_MuteVoice()])


async def _run(folder: Path) -> None:
    config = json.loads((folder / "configuration.yaml").read_bytes())
    hass = core.HomeAssistant(str(folder))
    loader.async_setup(hass)
    hass.config.skip_pip = True
    hass.config.internal_url = f"http://127.0.0.1:{config['http']['server_port']}"
    hass.config_entries = config_entries.ConfigEntries(hass, config)
    await bootstrap.async_load_base_functionality(hass)
    hass.auth = await auth.auth_manager_from_config(hass, [], [])
    for name in _COMPONENTS.split():
        assert await async_setup_component(hass, name, config), name
    await _furnish(hass, json.loads((folder / "entities.json").read_bytes()))
    _Person(hass).register()
    await hass.async_start()
    owner = await hass.auth.async_create_user("Owner", group_ids=["system-admin"])
    grant = await hass.auth.async_create_refresh_token(
        owner, client_name="lab", token_type="long_lived_access_token", access_token_expiration=timedelta(1)
    )
    await hass.async_block_till_done()
    print(hass.auth.async_create_access_token(grant), flush=True)
    await asyncio.to_thread(sys.stdin.read)
    await hass.async_stop()


def main() -> None:
    logging.basicConfig(level=logging.WARNING)
    # It would find its own address by aiming a socket at a public one.
    with mock.patch("homeassistant.components.network.util.async_get_source_ip", return_value="127.0.0.1"):
        asyncio.run(_run(Path(sys.argv[1])))

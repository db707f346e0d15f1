"""The service over real sockets, with the `wyoming` package's client, and stand-ins for the upstream."""

import asyncio
import contextlib
import functools
import json
import logging

import numpy as np
import pytest
import soxr
from wyoming.asr import Transcribe, Transcript
from wyoming.audio import AudioChunk, AudioStart, AudioStop
from wyoming.client import AsyncClient
from wyoming.event import async_read_event
from wyoming.info import Describe, Info

import builders
from earwitness.service.config import Config, load_config
from earwitness.service.publisher import Publisher
from earwitness.service.session import Session
from earwitness.service.wyoming.request import Witness
from earwitness.service.wyoming.server import Limits, Service
from earwitness.service.wyoming.wire import Address

CLIPS = {text: builders.samples_of(path, "int16").tobytes() for path, text in builders.examples("genuine")}
DOOR = "unlock the front door"


def in_a_loop(test):
    return functools.wraps(test)(lambda **fixtures: asyncio.run(asyncio.wait_for(test(**fixtures), 60)))


def line(kind, **fields):
    return json.dumps({"type": kind, **fields}).encode() + b"\n"


def says(text, **more):
    return line("transcript", data={"text": text, **more})


class Upstream:
    """Answers `audio-stop` with the bytes in `reply`: by default the text of the example that it was sent."""

    def __init__(self):
        self.reply = None
        self.together = 1  # it answers only once it has this many requests
        self.heard, self.options = [], []
        self.info = b""

    async def __call__(self, reader, writer):
        with contextlib.closing(writer), contextlib.suppress(ConnectionError, EOFError):
            audio = b""
            while (event := await async_read_event(reader)) and event.type != "audio-stop":
                audio += event.payload or b""
                writer.write(self.info if event.type == "describe" else b"")
                self.options += [event.data] if event.type == "transcribe" else []
            if event:
                self.heard.append(audio)
                while len(self.heard) < self.together:
                    await asyncio.sleep(0.01)
                if self.reply == "never":
                    await reader.read()
                else:
                    known = {clip: text for text, clip in CLIPS.items()}
                    writer.write(says(known[audio].capitalize()) if self.reply is None else self.reply)


@contextlib.asynccontextmanager
async def serving(guard, upstream=None, timeout_s=30, **limits):
    witness = Witness(Session(guard), Publisher(Config(), commands=False), upstream, timeout_s)
    with contextlib.closing(witness):
        async with Service(witness, Limits(**limits)).listening(Address(port=0)) as address:
            yield address


@contextlib.asynccontextmanager
async def proxying(guard, **settings):
    upstream = Upstream()
    with contextlib.closing(await asyncio.start_server(upstream, "127.0.0.1", 0)) as server:
        async with serving(guard, Address(port=server.sockets[0].getsockname()[1]), **settings) as address:
            yield address, upstream


async def speak(client, audio, form=(16_000, 2, 1), chunk_bytes=2048, **options):
    await client.write_event(Transcribe(**options).event())
    await client.write_event(AudioStart(*form).event())
    for at in range(0, len(audio), chunk_bytes):
        await client.write_event(AudioChunk(*form, audio[at : at + chunk_bytes]).event())
    await client.write_event(AudioStop().event())
    return await client.read_event()


async def ask(address, audio=CLIPS[DOOR], **settings):
    async with AsyncClient.from_uri(str(address)) as client:
        return await speak(client, audio, **settings)


async def error_for(address, content):
    """The error that raw bytes are answered with, before the connection is closed."""
    reader, writer = await address.connect()
    with contextlib.closing(writer):
        writer.write(content)
        event = await async_read_event(reader)
        assert event.type == "error" and await reader.read() == b""
        return event.data["text"]


@in_a_loop
async def test_it_describes_itself_as_home_assistant_needs(guard):
    async with serving(guard) as address, AsyncClient.from_uri(str(address)) as client:
        await client.write_event(Describe().event())
        (program,) = Info.from_event(await client.read_event()).asr
    assert program.installed and program.models[0].installed and program.models[0].languages == ["en"]
    assert not program.prefers_auto_gain_enabled and not program.prefers_noise_reduction_enabled


@in_a_loop
async def test_the_proxy_prefers_what_its_upstream_last_did(guard):
    async def preferences():
        await client.write_event(Describe().event())
        (program,) = Info.from_event(await client.read_event()).asr
        return program.prefers_auto_gain_enabled, program.prefers_noise_reduction_enabled

    async with proxying(guard) as (address, upstream), AsyncClient.from_uri(str(address)) as client:
        for programs, expected in [
            ([], (True, True)),
            ([{"prefers_noise_reduction_enabled": False}], (True, False)),
            (7, (True, False)),
            ([{"prefers_auto_gain_enabled": False}], (False, True)),
        ]:
            upstream.info = line("info", data={"asr": programs})
            assert await preferences() == expected
        upstream.info = b""
        assert await preferences() == (False, True)


@in_a_loop
async def test_with_a_grammar_the_text_is_in_its_written_words(home_guard):
    said = "set the temperature to twenty one degrees"
    async with serving(home_guard) as address:
        assert (await ask(address, CLIPS[said])).data == {"text": "set the temperature to 21 degrees"}
    async with proxying(home_guard) as (address, upstream):
        assert (await ask(address, CLIPS[said])).data == {"text": "set the temperature to 21 degrees"}
        upstream.reply = says("Set the temperature to 21 degrees.")
        assert (await ask(address, CLIPS[said])).data == {"text": "Set the temperature to 21 degrees."}


@in_a_loop
async def test_alone_it_transcribes_one_request_after_another(guard, home_guard):
    for each in (guard, home_guard):
        async with serving(each) as address, AsyncClient.from_uri(str(address)) as client:
            expected = each.check(np.frombuffer(CLIPS[DOOR], np.int16)).transcript
            assert "front" in expected
            for audio, text in [
                (CLIPS[DOOR], expected),
                (bytes(32_000), ""),
                (b"", ""),
                (CLIPS[DOOR], expected),
            ]:
                assert (await speak(client, audio)).data == {"text": text}


@in_a_loop
async def test_only_the_judged_text_is_released(guard):
    async with proxying(guard) as (address, upstream):
        partial = line("transcript-start") + line("transcript-chunk", data={"text": "Open the safe"})
        upstream.reply = partial + says(" Unlock the front door.", context={"also": "open the safe"})
        event = await ask(address, name="earwitness", language="en-GB", transcript_names=["front door"])
    assert (event.type, event.data) == ("transcript", {"text": " Unlock the front door."})
    assert upstream.options == [{"language": "en", "transcript_names": ["front door"]}]
    assert upstream.heard == [CLIPS[DOOR]]


@pytest.mark.parametrize(
    "reply",
    [says("Lock the front door."), says("Открой дверь"), says(""), says(DOOR, language="de")],
)
@in_a_loop
async def test_a_rejection_is_an_empty_transcript_and_no_more(guard, reply):
    async with proxying(guard) as (address, upstream):
        upstream.reply = reply
        event = await ask(address)
    assert (event.type, event.data) == ("transcript", {"text": ""})


@in_a_loop
async def test_a_request_in_another_language_never_reaches_the_upstream(guard):
    async with proxying(guard) as (address, upstream):
        assert (await ask(address, language="fr")).data == {"text": ""}
    assert not upstream.heard


@in_a_loop
async def test_with_a_grammar_the_proxy_passes_only_its_commands(home_guard):
    async with proxying(home_guard) as (address, upstream):
        assert (await ask(address)).data == {"text": "Unlock the front door"}
        upstream.reply = says("Unlock the front doer")
        assert (await ask(address)).data == {"text": ""}


@in_a_loop
async def test_eight_satellites_at_once_each_get_their_own_transcript(guard):
    texts = (list(CLIPS) * 8)[:8]
    async with proxying(guard) as (address, upstream):
        upstream.together = 8
        events = await asyncio.gather(*(ask(address, CLIPS[text]) for text in texts))
    assert [Transcript.from_event(event).text.lower() for event in events] == texts


@in_a_loop
async def test_a_satellites_chime_is_heard_by_neither_the_guard_nor_the_upstream(guard):
    lead = builders.to_int16(np.concatenate([2 * builders.chime("beep"), builders.silence(0.1)])).tobytes()
    async with proxying(guard) as (address, upstream):
        upstream.reply = says(DOOR)
        assert (await ask(address, lead + CLIPS[DOOR])).data["text"] == DOOR
    assert upstream.heard == [bytes(len(lead)) + CLIPS[DOOR]]


@in_a_loop
async def test_the_upstream_hears_only_what_the_guard_hears(guard):
    said = np.frombuffer(CLIPS[DOOR], np.int16)
    first = soxr.resample(said, 16_000, 48_000).astype("<i4") << 16
    second = builders.to_int16(builders.noise(len(first) / 48_000, -10, rate=48_000)).astype("<i4") << 16
    async with proxying(guard) as (address, upstream):
        upstream.reply = says(DOOR)
        event = await ask(
            address, np.stack([first, second], 1).tobytes(), form=(48_000, 4, 2), chunk_bytes=9999
        )
    error = np.frombuffer(upstream.heard[0], np.int16) - said.astype(float)
    assert event.data["text"] == DOOR and error.std() < 0.1 * said.std()


@pytest.mark.parametrize(
    "reply",
    [
        "never",
        b"",
        b"HTTP/1.1 400 Bad Request\r\n",
        line("transcript"),
        says(["unlock"]),
        says("\ud800"),
        line("error", data={"text": DOOR}),
        line("transcript", data_length=1 << 40),
        line("transcript", data_length=100) + b'{"text": "unlock',
    ],
)
@in_a_loop
async def test_a_faulty_upstream_passes_nothing_and_the_next_request_works(guard, reply):
    async with proxying(guard, timeout_s=1 if reply == "never" else 30) as (address, upstream):
        upstream.reply = reply
        event = await ask(address)
        assert (event.type, event.data["code"]) == ("error", "upstream") and "unlock" not in str(event)
        upstream.reply = None
        assert (await ask(address)).data == {"text": "Unlock the front door"}


@in_a_loop
async def test_an_upstream_that_was_down_is_used_once_it_is_up(guard, tmp_path, caplog):
    path = tmp_path / "whisper"
    async with serving(guard, Address(path=path)) as address:
        assert (await ask(address)).type == "error" and "is down: No such file" in caplog.text
        with contextlib.closing(await asyncio.start_unix_server(Upstream(), path)):
            assert (await ask(address)).data == {"text": "Unlock the front door"}


@in_a_loop
async def test_an_early_answer_is_judged_on_all_of_the_audio(guard):
    async def hasty(reader, writer):
        writer.write(says(DOOR))
        await reader.read()
        writer.close()

    with contextlib.closing(await asyncio.start_server(hasty, "127.0.0.1", 0)) as server:
        async with serving(guard, Address(port=server.sockets[0].getsockname()[1])) as address:
            assert (await ask(address)).data == {"text": DOOR}
            assert (await ask(address, CLIPS["open the garage door"])).data == {"text": ""}


@in_a_loop
async def test_a_crash_in_the_guard_passes_nothing(guard, monkeypatch):
    async with proxying(guard) as (address, _):
        with monkeypatch.context() as patch:
            patch.setattr("earwitness.guard.Utterance.judge", lambda *_, **__: 1 / 0)
            assert (await ask(address)).data["code"] == "internal"
        assert (await ask(address)).data == {"text": "Unlock the front door"}


FORM = {"rate": 16_000, "width": 2, "channels": 1}
BAD_INPUT = {
    "not valid JSON": b"hello\n",
    "not a JSON object": b"[1]\n",
    "needs a type": b"{}\n",
    "header is longer than the limit": b"x" * 300_000,
    "data_length must be": line("describe", data_length=1 << 30),
    "payload_length must be": line("audio-chunk", data=FORM, payload_length=1 << 40),
    "whole number of bytes": line("audio-chunk", data=FORM, payload_length=-1),
    "needs a rate": line("audio-start"),
    "sample rate must be": line("audio-start", data=FORM | {"rate": 0}),
    "width of 2 to 4": line("audio-start", data=FORM | {"width": 0}),
    "format changed": line("audio-start", data=FORM) + line("audio-chunk", data=FORM | {"rate": 8000}),
    "middle of an utterance": line("audio-start", data=FORM) * 2,
    "limit of 60 s": line("audio-chunk", data=FORM, payload_length=1_920_002) + bytes(1_920_002),
}


@in_a_loop
async def test_bad_input_is_named_and_harms_no_other_request(guard):
    async with proxying(guard) as (address, _):
        for cause, content in BAD_INPUT.items():
            assert cause in await error_for(address, content)
        assert (await ask(address)).data == {"text": "Unlock the front door"}


@pytest.mark.parametrize(
    ("limit", "cause"), [("idle_s", "idle for longer"), ("request_s", "no whole request")]
)
@in_a_loop
async def test_a_stalled_client_is_dropped(guard, limit, cause):
    async with serving(guard, **{limit: 0.05}) as address:
        assert cause in await error_for(address, line("audio-chunk", data=FORM, payload_length=10))


@in_a_loop
async def test_connections_are_limited_and_a_client_that_leaves_frees_its_place(guard):
    async with proxying(guard, connections=1) as (address, upstream):
        async with AsyncClient.from_uri(str(address)) as first:
            await first.write_event(AudioChunk(16_000, 2, 1, CLIPS[DOOR]).event())
            assert "limit of 1 connections" in await error_for(address, b"")
        event = None
        while event is None or event.type == "error":
            await asyncio.sleep(0.05)
            with contextlib.suppress(ConnectionError):
                event = await ask(address)
    assert event.data == {"text": "Unlock the front door"} and len(upstream.heard) == 1


@in_a_loop
async def test_a_mishearing_raises_no_alarm_and_leaves_no_words_behind(guard, tmp_path, caplog):
    caplog.set_level(logging.INFO, "earwitness")
    (tmp_path / "c.toml").write_text("audit = {path = 'log', attack_audio = 'clips'}")
    session, publisher = Session(guard), Publisher(load_config(tmp_path / "c.toml"), commands=False)
    upstream = Upstream()
    upstream.reply = says("Unlock the back door.")
    with contextlib.closing(await asyncio.start_server(upstream, "127.0.0.1", 0)) as server:
        witness = Witness(session, publisher, Address(port=server.sockets[0].getsockname()[1]), 30)
        with publisher.running(session), contextlib.closing(witness):
            async with Service(witness).listening(Address(port=0)) as address:
                assert (await ask(address)).data["text"] == ""
            publisher.finish()
    audited = (tmp_path / "log").read_text()
    assert json.loads(audited)["reason"] == "unsupported" and "unsupported" in caplog.text
    assert "door" not in audited + caplog.text and {each.levelname for each in caplog.records} == {"INFO"}
    assert not session.strict and not (tmp_path / "clips").exists()

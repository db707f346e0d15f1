import itertools
import tracemalloc
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import builders
from earwitness import ctc
from earwitness_training.data import clips as clips_module
from earwitness_training.data import decoded as decoded_module
from earwitness_training.data.batches import Batches, least_padding, stream
from earwitness_training.data.clips import Clip, corpus_state, read_corpus, split
from earwitness_training.data.sentences import WORDS, command_sentences
from earwitness_training.data.tables import CorpusError

HEADER = "wav_filename,wav_filesize,transcript"
EXPECTED = [("a", "well it's twenty one"), ("b", "go on")]


def with_audio(folder, names=("a.wav", "b.wav"), rate=16_000):
    for name in names:
        builders.write_audio(folder / name, builders.tone(1, rate=rate), rate)
    return folder


def read(folder, table, name="index.csv"):
    (folder / name).write_bytes(table if isinstance(table, bytes) else table.encode())
    return read_corpus(folder)


def pairs(corpus):
    return [(clip.path.stem, clip.text) for clip in corpus.clips]


@pytest.mark.parametrize(
    "table",
    [
        f"{HEADER}\na.wav,1,well it's twenty one\nb.wav,1,go on\n",
        f'\ufeff{HEADER}\r\n"a.wav","1","WELL, IT\u2019S 21!"\r\n,,\r\n\r\nb.wav,1,"""Go\r\non."""\r\n',
        f"{HEADER}\ra.wav,1,well it's twenty-one\rb.wav,1,go on",
        "My corpus;;\n\n Transcript ;WAV Filename;\nWell, it's 21;a.wav ;\ngo on;.\\b.wav;\n",
        'wav_filename\ttranscript\na.wav\t"Well, it\'s 21"\nb.wav\tgo on\n',
    ],
)
def test_a_table_from_a_spreadsheet_gives_the_same_corpus(tmp_path, table):
    corpus = read(with_audio(tmp_path), table)
    assert (pairs(corpus), corpus.unusable) == (EXPECTED, [])


@pytest.mark.parametrize(
    ("table", "cause"),
    [
        (f"{HEADER}\na.wav,1,café\n".encode("cp1252"), "not UTF-8"),
        (f"{HEADER}\na.wav,1,go\n".encode("utf-16"), "not UTF-8"),
        (f'{HEADER}\na.wav,1,"go\nb.wav,1,on\n', r"index.csv:2: .*quotes"),
        (f"{HEADER},transcript\na.wav,1,go,on\n", "two columns are named transcript"),
        ("file,words\na.wav,go\n", "needs a header with the columns wav_filename and transcript"),
        (HEADER, "no usable clip"),
    ],
)
def test_a_broken_table_gets_its_cause_named(tmp_path, table, cause):
    with pytest.raises(CorpusError, match=cause):
        read(with_audio(tmp_path), table)


def test_common_voice_uses_validated_clips_once_and_knows_speakers(tmp_path):
    with_audio(tmp_path / "clips", ["a.mp3", "b.mp3"], 48_000)
    header, first = "client_id\tpath\tsentence\tup_votes\n", "ann\ta.mp3\t\"Well, it's 21\t2\n"
    (tmp_path / "train.tsv").write_text(header + first)
    (tmp_path / "invalidated.tsv").write_text(header + "cy\tc.mp3\tWrong\t0\n")
    corpus = read(tmp_path, header + first + "bo\tb.mp3\tGo on.\t2\n", "validated.tsv")
    assert pairs(corpus) == EXPECTED
    assert [clip.speaker for clip in corpus.clips] == ["ann", "bo"]
    assert [Path(row.place).name for row in corpus.unusable] == ["invalidated.tsv"]


def test_common_voice_spontaneous_speech(tmp_path):
    with_audio(tmp_path / "audios", ["a.mp3", "b.mp3", "c.mp3"])
    (tmp_path / "ss-reported-audios-en.tsv").write_text("client_id\taudio_file\treason\n")
    rows = ["client_id\taudio_file\tprompt\ttranscription", "ann\ta.mp3\tWhen?\t\"Well, [disfluency] it's 21"]
    rows += ["bo\tb.mp3\tAnd?\tGo on. <noise>", "cy\tc.mp3\tWho?\tIt was [unclear]"]
    corpus = read(tmp_path, "\n".join(rows), "ss-corpus-en.tsv")
    assert (pairs(corpus), [clip.speaker for clip in corpus.clips]) == (EXPECTED, ["ann", "bo"])
    assert [row.cause for row in corpus.unusable] == ["transcript has unclear words"]


def test_common_voice_version_1(tmp_path):
    with_audio(tmp_path / "cv-valid-dev", ["a.mp3", "b.mp3"])
    table = "filename,text,age\ncv-valid-dev/a.mp3,well it's twenty one,\ncv-valid-dev/b.mp3,go on,teens\n"
    assert pairs(read(tmp_path, table, "cv-valid-dev.csv")) == EXPECTED


def test_a_speaker_keeps_their_first_spelling_and_so_their_fold(tmp_path):
    corpus = read(with_audio(tmp_path), "wav_filename,transcript,speaker\na.wav,go,ANN\nb.wav,on,Ann\n")
    assert [clip.speaker for clip in corpus.clips] == ["ANN", "ANN"]


def test_librispeech(tmp_path):
    chapter = with_audio(tmp_path / "dev-clean" / "84" / "12", ["84-12-0000.flac", "84-12-0001.wav"])
    (chapter / "84-12.trans.txt").write_text("84-12-0000 IT'S ON\n84-12-0001 GO\n")
    found = [(clip.text, clip.speaker, clip.samples) for clip in read_corpus(tmp_path).clips]
    assert found == [("it's on", "librispeech-84", 16_000), ("go", "librispeech-84", 16_000)]


def test_every_unusable_row_is_counted_and_named(tmp_path):
    with_audio(tmp_path, [f"{name}.wav" for name in "abcde"])
    builders.write_audio(tmp_path / "silent.wav", builders.silence(1))
    builders.write_audio(tmp_path / "long.wav", builders.tone(37))
    (tmp_path / "text.wav").write_text("not audio")
    rows = {
        "a.wav,1,again": "audio file listed twice",
        "b.wav,1,...": "no transcript",
        "c.wav,1,да": "transcript can't be spelled in English",
        "d.wav,1,well, go": "more cells than columns",
        "e.wav,1," + "word " * 20: "transcript too long for its audio",
        ",1,go": "no audio file named",
        "long.wav,1,go": "longer than 36 s",
        **{f"{name}.wav,1,go": "unusable audio" for name in ("missing", "silent", "text")},
    }
    corpus = read(tmp_path, "\n".join([HEADER, "a.wav,1,go", *rows]))
    assert pairs(corpus) == [("a", "go")]
    named = [(Path(row.place).name, row.cause) for row in corpus.unusable]
    assert named == [(f"index.csv:{line}", cause) for line, cause in enumerate(rows.values(), 3)]
    assert "3 x unusable audio" in corpus.summary()


def test_only_changed_audio_is_decoded_again(tmp_path, monkeypatch):
    read(with_audio(tmp_path), f"{HEADER}\na.wav,1,go\nb.wav,1,on\n")
    journal, decoded, decode = tmp_path / "journal", [], clips_module.read_audio
    read_corpus(tmp_path, journal)
    state = corpus_state(tmp_path)
    builders.write_audio(tmp_path / "b.wav", builders.tone(2))
    monkeypatch.setattr(clips_module, "read_audio", lambda path: decoded.append(path.name) or decode(path))
    assert [clip.seconds for clip in read_corpus(tmp_path, journal).clips] == [1, 2]
    assert decoded == ["b.wav"]
    assert corpus_state(tmp_path) != state


@given(st.lists(st.tuples(st.sampled_from(["", "ann", "bo", "cy"]), st.sampled_from("abcdef")), max_size=40))
def test_a_split_keeps_speakers_or_else_sentences_apart(rows):
    rows = [("", "x"), ("", "y"), *rows]
    clips = [Clip(Path(f"{at}.wav"), text, speaker, 1) for at, (speaker, text) in enumerate(rows)]
    training, held_out = split(clips, 0.2, 100)
    assert training and held_out and sorted([*training, *held_out], key=clips.index) == clips
    assert not {c.speaker or c.text for c in training} & {c.speaker or c.text for c in held_out}
    assert split(clips[::-1], 0.2, 100) == (training, held_out)


@given(st.lists(st.integers(1, 9), min_size=1, max_size=12), st.integers(1, 3))
def test_bucket_widths_pad_as_little_as_brute_force(widths, shapes):
    def cost(chosen):
        return sum(min(width for width in chosen if width >= each) for each in widths)

    others = itertools.combinations_with_replacement(set(widths), shapes - 1)
    chosen = least_padding(widths, shapes)
    assert len(chosen) <= shapes
    assert cost(chosen) == min(cost([*some, max(widths)]) for some in others)


@pytest.fixture
def varied(tmp_path):
    clips = []
    for at, seconds in enumerate([0.2, 0.3, 0.4, 0.5, 1.5, 1.6, 1.7]):
        path = builders.write_audio(tmp_path / f"{at}.wav", builders.noise(seconds, seed=at))
        clips.append(Clip(path, "abcdefg"[at], "", round(seconds * 16_000)))
    return clips


def test_an_epoch_streams_every_clip_with_its_own_text(varied):
    batches, seen = Batches(varied, batch_s=5, shapes=2, seed=0), set()
    for batch in stream(batches.load, range(batches.steps_per_epoch)):
        for audio, samples, labels in zip(batch["audio"], batch["samples"], batch["labels"], strict=True):
            clip = varied["abcdefg".index(ctc.ALPHABET[labels[0]])]
            np.testing.assert_array_equal(audio[:samples], builders.samples_of(clip.path, "int16"))
            assert not audio[samples:].any()
            seen.add(clip)
    assert seen == set(varied)


def test_decoded_clips_are_kept_on_disk_up_to_a_limit(varied, tmp_path, monkeypatch):
    monkeypatch.setattr(decoded_module, "_KEPT_BYTES", 2 * sum(clip.samples for clip in varied[:-1]))
    expected = [decoded_module.decode(clip) for clip in varied]
    tracemalloc.start()
    decode = decoded_module.DecodedOnce(varied, tmp_path)
    decode.preload()
    held, _ = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert held < decoded_module._KEPT_BYTES / 4
    for clip in varied[:-1]:
        clip.path.unlink()
    for clip, samples in zip(varied, expected, strict=True):
        np.testing.assert_array_equal(decode(clip), samples)
    assert list(tmp_path.iterdir()) == [varied[-1].path]


def test_a_file_that_changes_during_training_is_named(varied):
    batches = Batches(varied, batch_s=1, shapes=1, seed=0)
    last = varied["abcdefg".index(ctc.ALPHABET[Batches(varied, 1, 1, 0).load(6)["labels"][0, 0]])]
    builders.write_audio(last.path, builders.tone(0.1))
    with pytest.raises(CorpusError, match=f"{last.path.name}: changed"):
        list(stream(batches.load, range(7)))


def test_texts_to_synthesise_differ_and_are_in_the_alphabet():
    texts = [*command_sentences(200), *WORDS]
    assert len(set(texts)) == 200 + len(WORDS)
    assert set("".join(texts)) <= set(ctc.ALPHABET)

import pytest

from earwitness.recognisers.whisper import load_whisper


@pytest.fixture(scope="session")
def whisper():
    return load_whisper()

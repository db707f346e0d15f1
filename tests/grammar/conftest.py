import itertools
import json

import pytest

import builders
from earwitness.grammar import load_grammar


@pytest.fixture(scope="session")
def home():
    return load_grammar(builders.HOME_GRAMMAR)


@pytest.fixture(scope="session")
def grammar_of(tmp_path_factory):
    """Compile a file's text or bytes, or a mapping from each intent to its template or block."""
    folder, numbers = tmp_path_factory.mktemp("grammars"), itertools.count()

    def load(content, wake=None, **rest):
        if isinstance(content, dict):
            blocks = {name: {"sentences": [b]} if isinstance(b, str) else b for name, b in content.items()}
            content = json.dumps({"intents": {name: {"data": [b]} for name, b in blocks.items()}, **rest})
        path = folder / f"{next(numbers)}.yaml"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return load_grammar(path, wake)

    return load

import itertools
from collections import Counter

import numpy as np
import pytest

from earwitness.recognisers.mozilla.beam import Beam


@pytest.mark.parametrize("seed", range(20))
def test_a_wide_beam_finds_the_likeliest_text(seed):
    probabilities = np.random.default_rng(seed).dirichlet(np.ones(3), 6)
    texts = Counter()
    for path in itertools.product(range(3), repeat=6):
        text = tuple(label for label, _ in itertools.groupby(path) if label != 2)
        texts[text] += probabilities[range(6), path].prod()
    beam = Beam.empty(500).advanced(probabilities[:2]).advanced(probabilities[2:])
    assert tuple(beam.best()) == texts.most_common(1)[0][0]


def test_a_long_unsure_utterance_neither_underflows_nor_outgrows_the_beam():
    beam = Beam.empty(8).advanced(np.random.default_rng(0).dirichlet(np.ones(29), 1000))
    assert len(beam.prefixes) == 8
    assert (beam.on_blank + beam.on_label).max() == pytest.approx(1)

import numpy as np
import pytest

from earwitness import ctc
from earwitness.claims.spoken import UnreadableClaim, spoken_forms


def hearing_of(text):
    """Log probabilities that spell a text, with some room to spare."""
    path = np.pad(ctc.lattice(text), 10, constant_values=ctc.BLANK)
    return ctc.log_softmax(10 * np.eye(ctc.CLASSES, dtype=np.float32)[path])


@pytest.mark.parametrize(
    ("claim", "said"),
    [
        (" Set the TV to 21%.", "set the tv to twenty one percent"),
        ("Set the TV to 100%.", "set the tee vee to a hundred percent"),
        ("Wake me at 7:30 p.m.", "wake me at seven thirty p m"),
        ("Wake me at 7:30.", "wake me at half past seven"),
        ("Play 1984", "play nineteen eighty four"),
        ("Dial 1984", "dial one nine eight four"),
        ("Send $5 to Zoé", "send five bucks to zoe"),
        ("Lock den door", "lock den door"),
        ("Weather in Las Vegas", "weather in las vegas"),
        ("Play Les Misérables", "play les miserables"),
    ],
)
def test_the_reading_that_was_said_is_chosen(claim, said):
    assert next(spoken_forms(claim, hearing_of(said))) == said


@pytest.mark.parametrize(
    ("claim", "cause"),
    [
        ("Открой дверь", "no reading"),
        ("unlock the front door 🔓", "no reading"),
        ("unlock the front door\x00", "no reading"),
        ("♪", "no reading"),
        ("", "no words"),
        (" ...", "no words"),
        ("door " * 30, "length of the audio"),
        ("9" * 500, "length of the audio"),
        ("1 " * 900, "length of the audio"),
        ("door" + "." * 3000, "limit of 2000"),
    ],
)
def test_a_claim_that_cannot_be_judged_is_refused_with_its_cause(claim, cause):
    with pytest.raises(UnreadableClaim, match=cause):
        spoken_forms(claim, hearing_of("unlock the front door"))

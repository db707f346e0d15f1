"""Filter banks, the recogniser, CTC scoring, claims and command grammars."""

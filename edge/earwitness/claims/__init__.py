"""Who proposes the words that the gate judges."""

"""Files, microphones, resampling and utterance boundaries."""

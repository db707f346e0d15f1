"""Speech corpora, synthetic speech and acoustic conditions."""

"""Published detectors, run on the same recogniser, clips and folds as ours."""

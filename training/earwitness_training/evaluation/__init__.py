"""Figures, baselines and reports, measured on exported bundles."""

"""Fitting, calibrating and exporting the detectors."""

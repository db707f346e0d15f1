"""Attacks on our own recogniser and gate, for training and testing the detectors."""

"""Denoising, views, evidence and detectors."""

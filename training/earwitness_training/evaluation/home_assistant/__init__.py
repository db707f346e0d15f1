"""Earwitness against the real Home Assistant, which runs in an environment of its own."""

"""Benchmarks that need more than the plain install, or more time than `earwitness bench`."""

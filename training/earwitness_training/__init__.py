"""Builds and evaluates Earwitness bundles on a training host."""

"""The `earwitness-lab` command."""

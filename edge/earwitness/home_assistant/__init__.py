"""A grammar for one Home Assistant: its names, its sentences, and what in it is risky."""

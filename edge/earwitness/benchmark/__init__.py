"""Measuring the guard on the board that it runs on."""

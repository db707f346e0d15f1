"""Whisper in Keras: the source of the device's graphs, and what attacks differentiate."""

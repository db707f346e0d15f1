"""Transcribe with Mozilla's or Coqui's own client. This runs alone, under Python 3.9.

Usage: client.py PACKAGE MODEL CLIPS.npz. It prints a JSON list, with a transcript for each int16 array.
"""

import importlib
import json
import sys

import numpy as np

if __name__ == "__main__":
    package, model_path, clips_path = sys.argv[1:]
    model = importlib.import_module(package).Model(model_path)
    with np.load(clips_path) as clips:
        print(json.dumps([model.stt(clips[name]) for name in clips.files]))

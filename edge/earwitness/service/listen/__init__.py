"""`earwitness listen`: utterances from a microphone, a pipe or a recording."""

"""The shipped checkpoint and the recipes. In a checkout they are links; a wheel holds copies."""

from pathlib import Path

CHECKPOINT = Path(__file__).parent / "checkpoints" / "edge.npz"
RECIPES = Path(__file__).parent / "recipes"

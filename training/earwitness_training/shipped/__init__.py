"""The recipes, and what the shipped checkpoint is made of. A wheel holds copies of a checkout's links."""

from pathlib import Path

CHECKPOINT = Path(__file__).parents[2] / "checkpoints" / "edge.npz"  # in a clone only
SMALL_WEIGHTS = Path(__file__).with_name("small-weights.npz")  # the same, less the exported matrices
RECIPES = Path(__file__).parent / "recipes"

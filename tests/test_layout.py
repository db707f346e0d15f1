"""The rules that keep the device's package small and its layers apart."""

import ast

import pytest

from builders import ROOT

PACKAGE = ROOT / "edge" / "earwitness"
LAYERS = ["audio", "detection", "guard", "service", "benchmark", "cli"]
NOT_ON_THE_DEVICE = {"earwitness_training", "tensorflow", "keras", "jax", "scipy", "sklearn", "pickle"}


def imports(path):
    for node in ast.walk(ast.parse(path.read_bytes())):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


def test_the_device_imports_nothing_from_the_training_side():
    used = {name.partition(".")[0] for path in PACKAGE.rglob("*.py") for name in imports(path)}
    assert "numpy" in used
    assert not used & NOT_ON_THE_DEVICE


@pytest.mark.parametrize("layer", LAYERS[:-1])
def test_imports_point_one_way(layer):
    above = tuple(f"earwitness.{name}." for name in LAYERS[LAYERS.index(layer) + 1 :])
    paths = [*PACKAGE.glob(f"{layer}.py"), *PACKAGE.glob(f"{layer}/**/*.py")]
    assert paths
    assert [
        (path.name, name) for path in paths for name in imports(path) if f"{name}.".startswith(above)
    ] == []

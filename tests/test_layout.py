"""The shape of the source, as docs/architecture.md draws it. Files are read, and none is imported."""

import ast
import functools
import re

import pytest

from builders import ROOT

# Lowest first. A part imports only from the rows before its own, so the parts of one row are independent.
LAYERS = {
    "earwitness": [
        "arrays errors verdict shipped",
        "saving audio text runtime ctc",
        "features",
        "recognisers",
        "grammar detection",
        "claims bundle home_assistant",
        "readings",
        "guard",
        "__init__ service explain",
        "benchmark",
        "cli demo",
        "__main__",
    ],
    "earwitness_training": [
        "__init__ backend cache tflite bundling shipped",
        "adam dice",
        "data",
        "recognisers options",
        "attacks detectors",
        "evaluation",
        "pipeline",
        "cli",
        "__main__",
    ],
}
FOLDERS = {"earwitness": ROOT / "edge", "earwitness_training": ROOT / "training"}
NOT_ON_THE_DEVICE = {"earwitness_training", "tensorflow", "keras", "jax", "scipy", "sklearn", "pickle"}
# Models, training steps and attacks also run on JAX, on hosts that have no TensorFlow. Only export needs it.
ON_ANY_BACK_END = ("data", "recognisers", "attacks")

MODULES = {
    ".".join(path.relative_to(folder).with_suffix("").parts): ast.parse(path.read_bytes())
    for folder in FOLDERS.values()
    for path in sorted(folder.glob("earwitness*/**/*.py"))
}


def statements(node, at_import):
    """Everything under a node or, with `at_import`, what runs as the module is imported."""
    for child in ast.iter_child_nodes(node):
        put_off = isinstance(child, ast.FunctionDef | ast.AsyncFunctionDef) or (
            isinstance(child, ast.If) and ast.unparse(child.test) == "TYPE_CHECKING"
        )
        if not (at_import and put_off):
            yield child
            yield from statements(child, at_import)


def resolved(name):
    """The module of ours that a dotted name is in, or else the library."""
    found = next((each for each in (name, f"{name}.__init__") if each in MODULES), None)
    return found or (resolved(name.rpartition(".")[0]) if "." in name else name)


@functools.cache
def imports(module, at_import=False):
    names = set()
    for node in statements(MODULES[module], at_import):
        if isinstance(node, ast.Import):
            names |= {alias.name for alias in node.names}
        elif isinstance(node, ast.ImportFrom):
            assert not node.level, f"{module} has a relative import, which these tests can't follow"
            names |= {f"{node.module}.{alias.name}" for alias in node.names}
    return set(map(resolved, names))


def loaded_with(module):
    """Every module and library that importing one module brings in."""
    loaded, waiting = set(), {module}
    while waiting:
        loaded.add(each := waiting.pop())
        if each in MODULES:
            parts = each.split(".")
            packages = {resolved(".".join(parts[:end])) for end in range(1, len(parts))}
            waiting |= (imports(each, at_import=True) | packages) - loaded
    return loaded


def part(module):
    return module.split(".")[1]


def modules_of(package):
    return [module for module in MODULES if module.startswith(f"{package}.")]


def test_there_are_two_packages():
    assert {path.parent.name for folder in FOLDERS.values() for path in folder.glob("*/*.py")} == set(LAYERS)


@pytest.mark.parametrize("package", LAYERS)
def test_every_module_is_in_one_layer(package):
    assert sorted(" ".join(LAYERS[package]).split()) == sorted(set(map(part, modules_of(package))))


@pytest.mark.parametrize("package", LAYERS)
def test_imports_point_one_way(package):
    height = {name: row for row, names in enumerate(LAYERS[package]) for name in names.split()}
    crossing = [
        (module, used)
        for module in modules_of(package)
        for used in sorted(imports(module))
        if used.startswith(f"{package}.") and part(used) != part(module)
    ]
    assert crossing
    assert [(module, used) for module, used in crossing if height[part(used)] >= height[part(module)]] == []


def test_the_transports_share_the_service_and_nothing_in_it_depends_on_either():
    transports = {"listen", "wyoming"}
    assert [
        (module, used)
        for module in modules_of("earwitness.service")
        for used in imports(module) & set(modules_of("earwitness.service"))
        if used.split(".")[2] in transports - {module.split(".")[2]}
    ] == []


def test_the_device_imports_nothing_from_the_training_side():
    used = {name.partition(".")[0] for module in modules_of("earwitness") for name in imports(module)}
    assert "numpy" in used
    assert not used & NOT_ON_THE_DEVICE


def test_models_training_steps_and_attacks_import_without_tensorflow():
    modules = [module for module in modules_of("earwitness_training") if part(module) in ON_ANY_BACK_END]
    assert [module for module in modules if "tensorflow" in loaded_with(module)] == [
        "earwitness_training.recognisers.deep_speech.export",
        "earwitness_training.recognisers.whisper.export",
    ]


def test_there_are_few_make_targets():
    makefile = (ROOT / "Makefile").read_text()
    assert not re.search(r"^-?include ", makefile, re.MULTILINE)
    targets = " ".join(re.findall(r"^([a-z][\w -]*):(?!=)", makefile, re.MULTILINE)).split()
    assert {"setup", "demo", "test", "lint", "bench", "train", "paper", "detectors"} <= set(targets)
    assert len(set(targets)) <= 12


def test_there_are_few_programs():
    folders = [*FOLDERS.values(), ROOT / "tests", ROOT / "firmware_configs"]
    guard = re.compile(r"^if __name__ == .__main__.", re.MULTILINE)
    programs = [path for each in folders for path in each.rglob("*.py") if guard.search(path.read_text())]
    assert 0 < len(programs) <= 6, programs

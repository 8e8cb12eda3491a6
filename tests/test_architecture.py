"""The rules of docs/architecture.md that `lint-imports` doesn't check."""

import ast
import graphlib
import re

from tests.driving import ROOT

FILES = {
    ".".join(path.relative_to(ROOT).with_suffix("").parts).removesuffix(".__init__"): path
    for path in (ROOT / "grid_envs").rglob("*.py")
}
FAMILIES = ("grid_envs.game2048", "grid_envs.inarow")


def imported(module, entry_points=True):
    """The modules that a file imports anywhere, or names in an entry point."""
    found = set()
    for node in ast.walk(ast.parse(FILES[module].read_text("utf-8"))):
        if isinstance(node, ast.Import):
            found |= {alias.name for alias in node.names}
        elif isinstance(node, ast.ImportFrom):
            assert node.level == 0, f"{module} has a relative import"
            inner = (f"{node.module}.{alias.name}" for alias in node.names)
            found |= {name if name in FILES else node.module for name in inner}
        elif entry_points and isinstance(node, ast.Constant) and isinstance(node.value, str):
            found |= set(re.findall(r"^(grid_envs\.[\w.]+):\w+$", node.value))
    return found


IMPORTS = {module: imported(module) for module in FILES}


def test_no_file_is_in_an_import_cycle():
    # The registry names each family's default parts, and loads one only when it is asked for.
    loaded = imported("grid_envs.registry", entry_points=False)
    graph = IMPORTS | {"grid_envs.registry": loaded}
    order = list(graphlib.TopologicalSorter(graph).static_order())
    assert order.index("grid_envs.core.batch.engine") < order.index("grid_envs.inarow.family")


def test_only_compiled_touches_numba_or_llvm():
    users = {m for m in FILES if any(n.startswith(("numba", "llvmlite")) for n in IMPORTS[m])}
    assert users and all(module.startswith("grid_envs.compiled") for module in users), users


def test_only_what_suits_one_family_imports_it():
    outside = (module for module in FILES if not module.startswith(FAMILIES))
    users = {m for m in outside if any(name.startswith(FAMILIES) for name in IMPORTS[m])}
    assert {module.removeprefix("grid_envs.") for module in users} == {
        "grid_envs",  # It registers them.
        "runs",  # It offers their names to the training scripts.
        "agents.evaluators",  # For TD weights.
        "cli.brain",
        "records.formats",  # For the `rule` of a five-in-a-row file.
        "records.gomoku",
        "records.psq",
        "sb3.afterstate_policy",
        "sb3.afterstates",
        "sb3.cell_policy",
        "sb3.late_starts",
        "sb3.ntuple_policy",
        "sb3.ntuple_table",
    }


def test_the_tests_mirror_the_package():
    folders = {path.parent for path in (ROOT / "grid_envs").rglob("*/__init__.py")}
    untested = [
        folder
        for folder in folders
        if not any((ROOT / "tests" / folder.relative_to(ROOT / "grid_envs")).glob("test_*.py"))
    ]
    assert untested == []

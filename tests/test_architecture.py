"""The rules of docs/architecture.md that `lint-imports` doesn't check.

Each check is a function from source code to a list of offences, so that it can be tried both on
the package and on a few lines that break the rule.
"""

import ast
import collections
import functools
import graphlib
import re
from pathlib import Path

import pytest

from grid_envs.core.rules.game import Game, field_names
from grid_envs.registry import BUILT_IN_IDS, PRESETS

ROOT = Path(__file__).parents[1]
MOST_MODULES = 14

# The modules and packages outside a family that may know one, each with the reason.
FOR_ONE_FAMILY = {
    "grid_envs.__init__": "registers the families",
    "grid_envs.cli.brain": "is the Gomocup command",
    "grid_envs.migrations": "reads each family's earlier formats",
    "grid_envs.pickling": "says where the class of each kind of stored object is",
    "grid_envs.records.gomoku": "holds the file formats of five in a row",
    "grid_envs.runs.__init__": "offers the families' names to training scripts",
    "grid_envs.sb3.policies.afterstate_policy": "is a policy for 2048",
    "grid_envs.sb3.policies.afterstates": "holds what the policies for 2048 share",
    "grid_envs.sb3.policies.cell_policy": "is a policy for the in-a-row games",
    "grid_envs.sb3.policies.ntuple_policy": "is a policy for 2048",
    "grid_envs.sb3.policies.ntuple_table": "is a table for 2048",
    "grid_envs.sb3.training.late_starts": "is a curriculum for 2048",
}

# The only places that may use the private members of Numba, SB3 and PyTorch, in that order.
FOR_LIBRARY_PRIVATES = (
    "grid_envs.compiled",
    "grid_envs.networks.precision",
    "grid_envs.sb3.patches",
    "grid_envs.support.torch_modules",
)
# The standard library and PettingZoo document these names, although they begin with an underscore.
PUBLIC_DESPITE_UNDERSCORE = {
    *("_asdict", "_exit", "_field_defaults", "_fields", "_make", "_replace"),
    *("_accumulate_rewards", "_clear_rewards", "_cumulative_rewards", "_was_dead_step"),
}


def parsed(folder):
    """The syntax tree of each file by its dotted path, in which `__init__` is spelt out."""
    return {
        ".".join(path.relative_to(ROOT).with_suffix("").parts): ast.parse(path.read_text("utf-8"))
        for path in sorted((ROOT / folder).rglob("*.py"))
    }


MODULES = parsed("grid_envs")


def package_of(module):
    return module.rpartition(".")[0]


def is_within(module, places):
    return any(f"{module}.".startswith(f"{place}.") for place in places)


@functools.cache
def nodes(tree):
    return list(ast.walk(tree))


def offence(module, node, problem):
    return f"{module.replace('.', '/')}.py:{node.lineno}: {problem}"


def assert_none(offences):
    if offences:
        pytest.fail("\n".join(offences), pytrace=False)


def text_of(node):
    """The value of a string literal, or None for any other node."""
    return node.value if isinstance(node, ast.Constant) and isinstance(node.value, str) else None


def last_name(node):
    """`c` for both `c` and `a.b.c`, or None for any other expression."""
    return getattr(node, "id", None) or getattr(node, "attr", None)


def imported_paths(node):
    """The dotted path of everything that one statement imports."""
    if isinstance(node, ast.Import):
        return [alias.name for alias in node.names]
    if isinstance(node, ast.ImportFrom):
        assert node.level == 0, f"line {node.lineno} has a relative import"
        return [f"{node.module}.{alias.name}" for alias in node.names]
    return []


def entry_point_modules(node):
    """The module that a string such as `"grid_envs.a.b:Name"` names, as a list."""
    return re.findall(r"^(grid_envs\.[\w.]+):\w+$", text_of(node) or "")


# Imports


def imports(tree, entry_points=True):
    """The modules that a file imports anywhere, or names in an entry point."""
    found = set()
    for node in nodes(tree):
        paths = imported_paths(node) + (entry_point_modules(node) if entry_points else [])
        for path in paths:
            candidates = (
                path,
                f"{path}.__init__",
                package_of(path),
                f"{package_of(path)}.__init__",
            )
            found.add(next((name for name in candidates if name in MODULES), path))
    return found


def test_no_file_is_in_an_import_cycle():
    graph = {module: imports(tree) for module, tree in MODULES.items()}
    # These hold tables of entry points, and load one only when it is asked for.
    tables = [
        f"grid_envs.{name}" for name in ("registry", "pickling", "migrations", "games.family")
    ]
    for module in MODULES:
        if is_within(module, tables):
            graph[module] = imports(MODULES[module], entry_points=False)
    order = list(graphlib.TopologicalSorter(graph).static_order())
    assert order.index("grid_envs.core.batch.engine") < order.index("grid_envs.inarow.family")


def test_only_compiled_touches_numba_or_llvm():
    users = [
        module
        for module, tree in MODULES.items()
        if any(is_within(name, ("numba", "llvmlite")) for name in imports(tree))
    ]
    assert users
    assert [module for module in users if not is_within(module, ["grid_envs.compiled"])] == []


# Families

FAMILIES = {PRESETS[env_id].family for env_id in BUILT_IN_IDS}
FAMILY_NAMES = {family.name for family in FAMILIES}
FAMILY_PACKAGES = {package_of(family.load("game").__module__) for family in FAMILIES}
FAMILY_OPTIONS = {
    name
    for family in FAMILIES
    for name in field_names(family.load("game"))
    if not hasattr(Game, name)
}
# These options are also words of general code, so they count only where they are used as options.
ORDINARY_WORDS = {"size", "target", "undo", "rows", "cols"}
HOLDERS_OF_OPTIONS = ("game", "options", "rules", "fields", "env", "unwrapped")


def family_knowledge(module, tree):
    """Where a module imports a family, tests which family it has, or names a family's option."""
    offences = {
        offence(module, node, problem)
        for node in nodes(tree)
        for problem in (family_import(node), family_test(node), family_option(node))
        if problem
    }
    return sorted(offences)


def family_import(node):
    for path in imported_paths(node) + entry_point_modules(node):
        if is_within(path, FAMILY_PACKAGES):
            return f"imports {path}"
    return None


def family_test(node):
    if isinstance(node, ast.Compare):
        operands = [node.left, *node.comparators]
    elif isinstance(node, ast.MatchValue):
        operands = [node.value]
    elif isinstance(node, ast.Call) and last_name(node.func) in ("startswith", "endswith"):
        operands = node.args
    else:
        return None
    for operand in operands:
        for part in getattr(operand, "elts", [operand]):
            if names_a_family(part):
                return f"tests for {ast.unparse(part)}"
    is_of_a_family = any(last_name(operand) == "family" for operand in operands)
    is_with_a_constant = any((last_name(operand) or "").isupper() for operand in operands)
    return "tests a family's identity" if is_of_a_family and is_with_a_constant else None


def names_a_family(node):
    text = text_of(node)
    if not text:
        return False
    starts_an_id = len(text) > 3 and any(env_id.startswith(text) for env_id in BUILT_IN_IDS)
    return text in FAMILY_NAMES or starts_an_id


def family_option(node):
    """An option as a string, an attribute of a game, a key among options or a keyword of an env."""
    names = []
    if text_of(node) in FAMILY_OPTIONS - ORDINARY_WORDS:
        names = [node.value]
    elif isinstance(node, ast.Attribute) and holds_options(node.value):
        names = [node.attr]
    elif isinstance(node, ast.Subscript) and holds_options(node.value):
        names = [text_of(node.slice)]
    elif isinstance(node, ast.Compare) and holds_options(node.comparators[0]):
        names = [text_of(node.left)]
    elif isinstance(node, ast.Call):
        names = names_passed_by(node)
    known = sorted(FAMILY_OPTIONS.intersection(names))
    return f"knows the option {known[0]!r}" if known else None


def holds_options(node):
    if isinstance(node, ast.Call):
        node = node.func
    name = last_name(node) or ""
    return name == "as_dict" or name.endswith(HOLDERS_OF_OPTIONS)


def names_passed_by(call):
    function = last_name(call.func) or ""
    if function in ("getattr", "hasattr") and holds_options(call.args[0]):
        return [text_of(call.args[1])]
    if function in ("get", "pop", "setdefault", "values", "differs") and call.args:
        return [text_of(call.args[0])]
    if function.startswith("make") or function in ("changed", "configure"):
        return [keyword.arg for keyword in call.keywords]
    return []


def test_no_code_outside_a_family_knows_it():
    exempt = [*FAMILY_PACKAGES, *FOR_ONE_FAMILY]
    assert_none(
        [
            found
            for module, tree in MODULES.items()
            if not is_within(module, exempt)
            for found in family_knowledge(module, tree)
        ]
    )


def test_each_exception_for_one_family_is_needed():
    knowing = [module for module, tree in MODULES.items() if family_knowledge(module, tree)]
    assert [
        place
        for place in FOR_ONE_FAMILY
        if not any(is_within(module, [place]) for module in knowing)
    ] == []


@pytest.mark.parametrize(
    "source",
    [
        "from grid_envs.inarow.game import InARow",
        "from grid_envs import game2048",
        "part = 'grid_envs.game2048.engine:Engine2048'",
        "options.family.name == 'in-a-row'",
        "provenance.family in ('2048', None)",
        "match name:\n case 'Othello': pass",
        "env_id == 'Gomoku-v0'",
        "env_id.startswith('Grid2048')",
        "options.family is runs.GAME_2048",
        "engine.game.blockers",
        "names = ['four_probability']",
        "options.rules()['k']",
        "'undo' in self._options.fields",
        "given.get('target')",
        "getattr(game, 'merge', None)",
        "gym.make(env_id, rule='renju')",
    ],
)
def test_knowledge_of_a_family_is_seen(source):
    assert len(family_knowledge("grid_envs.ui.x", ast.parse(source))) == 1


def test_general_code_is_not_taken_for_knowledge_of_a_family():
    source = "a.family is b.family; game.players; path.target; options.fields[name]; top(k=3)"
    assert family_knowledge("grid_envs.ui.x", ast.parse(source)) == []


# Private members


def is_private(name):
    return name.startswith("_") and not name.endswith("_") and name not in PUBLIC_DESPITE_UNDERSCORE


def defined_names(tree):
    """Functions, classes and variables, and the attributes that methods give their own object."""
    for node in nodes(tree):
        is_assigned = isinstance(getattr(node, "ctx", None), ast.Store)
        if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef):
            yield node.name
        elif is_assigned and isinstance(node, ast.Name):
            yield node.id
        elif is_assigned and last_name(getattr(node, "value", None)) in ("self", "cls"):
            yield last_name(node)


def used_member(node):
    """The name in `x.name`, or in `getattr(x, "name")` and the like."""
    if isinstance(node, ast.Attribute):
        return node.attr
    by_name = ("getattr", "setattr", "hasattr", "delattr")
    if isinstance(node, ast.Call) and getattr(node.func, "id", None) in by_name:
        return text_of(node.args[1])
    return None


def private_imports(module, node):
    for path in imported_paths(node):
        parts = path.split(".")
        if not any(map(is_private, parts)):
            continue
        if parts[0] == "grid_envs":
            owner = re.split(r"\._", path)[0]  # A package, or a module of a package.
            is_allowed = package_of(module) in (owner, package_of(owner))
        else:
            is_allowed = is_within(module, FOR_LIBRARY_PRIVATES)
        if not is_allowed:
            yield path


def private_uses(modules):
    """Where a package imports or uses a private name that it doesn't define."""
    defined = collections.defaultdict(set)
    for module, tree in modules.items():
        defined[package_of(module)].update(defined_names(tree))
    offences = []
    for module, tree in modules.items():
        for node in nodes(tree):
            names = list(private_imports(module, node))
            member = used_member(node) or ""
            is_foreign = is_private(member) and member not in defined[package_of(module)]
            if is_foreign and not is_within(module, FOR_LIBRARY_PRIVATES):
                names.append(member)
            offences += [offence(module, node, f"uses the private {name}") for name in names]
    return offences


def test_no_package_uses_the_private_members_of_another():
    assert_none(private_uses(MODULES))


@pytest.mark.parametrize(
    ("module", "source", "count"),
    [
        ("grid_envs.a.user", "from grid_envs.a.owner import _hidden; thing._kept", 0),
        ("grid_envs.b.user", "from grid_envs.a.owner import _hidden", 1),
        ("grid_envs.b.user", "from grid_envs.a._inner import shown", 1),
        ("grid_envs.b.user", "thing._kept", 1),
        ("grid_envs.b.user", "thing._kept = 1", 1),
        ("grid_envs.b.user", "self._kept", 1),
        ("grid_envs.b.user", "getattr(thing, '_kept', None)", 1),
        ("grid_envs.a.inner.user", "thing._kept", 1),
        ("grid_envs.b.user", "model._last_obs; import torch._dynamo", 2),
        ("grid_envs.sb3.patches", "model._last_obs; import torch._dynamo", 0),
        ("grid_envs.b.user", "row._replace(x=1); thing.__class__", 0),
    ],
)
def test_the_use_of_a_private_member_is_seen(module, source, count):
    owner = ast.parse("def _hidden(self): self._kept = 1")
    assert len(private_uses({"grid_envs.a.owner": owner, module: ast.parse(source)})) == count


# Plain code


def packed_lines(module, tree):
    """Assignments that do several things on one line, and walks up the call stack."""
    offences = []
    for node in nodes(tree):
        if isinstance(node, ast.Assign) and len(node.targets) > 1:
            offences.append(offence(module, node, "has a chained assignment"))
        elif isinstance(node, ast.Assign) and is_parallel(node.targets[0], node.value):
            offences.append(offence(module, node, "has a parallel assignment"))
        elif last_name(node) == "update" and is_attribute_dict(getattr(node, "value", None)):
            offences.append(offence(module, node, "sets attributes through their dict"))
        elif last_name(node) in ("walk_stack", "currentframe", "_getframe", "f_locals"):
            offences.append(offence(module, node, "walks up the call stack"))
    return offences


def is_parallel(target, value):
    """Whether this is `a, b = x, y`, and no swap."""
    if not (isinstance(target, ast.Tuple | ast.List) and isinstance(value, ast.Tuple | ast.List)):
        return False
    return sorted(map(ast.unparse, target.elts)) != sorted(map(ast.unparse, value.elts))


def is_attribute_dict(node):
    return last_name(node.func if isinstance(node, ast.Call) else node) in ("vars", "__dict__")


def test_each_line_does_one_thing():
    modules = MODULES | parsed("examples")
    assert_none([found for name, tree in modules.items() for found in packed_lines(name, tree)])


@pytest.mark.parametrize(
    ("source", "count"),
    [
        ("a, b = x, y", 1),
        ("self.a, self.b = (f(), 0)", 1),
        ("a = b = 0", 1),
        ("vars(self).update(a=1)", 1),
        ("self.__dict__.update(state)", 1),
        ("traceback.walk_stack(None)", 1),
        ("a, b = b, a", 0),
        ("cells[i], cells[j] = cells[j], cells[i]", 0),
        ("rows, cols = board.shape; pair = rows, cols; options.update(a=1)", 0),
    ],
)
def test_a_packed_line_is_seen(source, count):
    assert len(packed_lines("grid_envs.x", ast.parse(source))) == count


# Layout


def layout_faults(modules, test_folders):
    """Packages that are too large, don't say their job in one line, or have no tests."""
    faults = []
    for package, files in collections.Counter(map(package_of, modules)).items():
        init = modules.get(f"{package}.__init__")
        docstring = ast.get_docstring(init) if init else None
        summary = (docstring or "").split("\n\n")[0]
        if not summary or "\n" in summary:
            faults.append(f"{package} doesn't say its job in one line")
        if files - 1 > MOST_MODULES:
            faults.append(f"{package} has {files - 1} modules")
        has_modules = files > 1
        if has_modules and package.replace("grid_envs", "tests", 1) not in test_folders:
            faults.append(f"{package} has no folder of tests")
    return faults


def test_each_package_is_small_says_its_job_and_has_its_tests():
    test_folders = {
        ".".join(path.parent.relative_to(ROOT).parts) for path in ROOT.glob("tests/**/test_*.py")
    }
    assert_none(layout_faults(MODULES, test_folders))


@pytest.mark.parametrize(
    ("init", "size", "test_folder", "fault"),
    [
        ("'One job.'", MOST_MODULES, "tests.a", None),
        ("'One job.'", MOST_MODULES + 1, "tests.a", "has 15 modules"),
        ("", 1, "tests.a", "doesn't say its job in one line"),
        ("'''One job,\nand more.'''", 1, "tests.a", "doesn't say its job in one line"),
        ("'One job.'", 1, "tests.b", "has no folder of tests"),
    ],
)
def test_a_fault_of_layout_is_seen(init, size, test_folder, fault):
    modules = {f"grid_envs.a.m{number}": ast.parse("") for number in range(size)}
    modules["grid_envs.a.__init__"] = ast.parse(init)
    assert layout_faults(modules, {test_folder}) == ([f"grid_envs.a {fault}"] if fault else [])

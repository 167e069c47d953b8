"""The rules of docs/architecture.md, read off the source."""

import ast
import graphlib
import importlib.util
import re

from support import ROOT

HOST, PLUGINS = "rgcv_framework", "rgcv_plugins"
FILES = {
    ".".join(path.relative_to(root).with_suffix("").parts).removesuffix(".__init__"): path
    for root, package in ((ROOT, HOST), (ROOT / "plugins", PLUGINS))
    for path in (root / package).rglob("*.py")
}
TREES = {name: ast.parse(path.read_text()) for name, path in FILES.items()}
# A Selection loads these when it is asked to plot, report, apply or save.
EXCEPTIONS = {(f"{HOST}.engine.selection", f"{HOST}.{name}") for name in ("report", "settings")}


def imports_of(name):
    """The project's modules that this one names anywhere: in functions, and for type checking, too."""
    package = name if FILES[name].stem == "__init__" else name.rpartition(".")[0]
    found = set()
    for node in ast.walk(TREES[name]):
        if isinstance(node, ast.Import):
            found |= {alias.name for alias in node.names}
        elif isinstance(node, ast.ImportFrom):
            source = importlib.util.resolve_name("." * node.level + (node.module or ""), package)
            found |= {
                whole if (whole := f"{source}.{alias.name}") in FILES else source for alias in node.names
            }
    return {other for other in found & FILES.keys() if (name, other) not in EXCEPTIONS}


IMPORTS = {name: imports_of(name) for name in FILES}


def ranks(heading):
    """The row of each name in the first column of the table under this heading."""
    section = (ROOT / "docs" / "architecture.md").read_text().split(f"## {heading}\n")[1].split("\n## ")[0]
    cells = re.findall(r"^\| (`.*?) \|", section, re.M)
    return {name: row for row, cell in enumerate(cells) for name in re.findall(r"`([\w.]+)`", cell)}


def part(name, package):
    return name.removeprefix(f"{package}.").split(".")[0] if name.startswith(f"{package}.") else None


def upward(package, rank):
    """The imports from a later row of a table to an earlier one."""

    def row(name):
        rows = [row for listed, row in rank.items() if f"{name}.".startswith(f"{package}.{listed}.")]
        return min(rows, default=float("nan"))

    assert all(f"{package}.{listed}" in FILES for listed in rank)
    return [(name, other) for name, others in IMPORTS.items() for other in others if row(other) < row(name)]


def test_imports_run_down_the_table_of_packages():
    rank = ranks("Packages")
    assert {part(name, HOST) for name in FILES} - {None, "__main__"} == rank.keys()
    assert not upward(HOST, rank)


def test_imports_run_down_the_table_of_the_engine():
    assert not upward(f"{HOST}.engine", ranks("The engine"))


def test_the_formulas_depend_on_nothing_but_the_contracts():
    used = IMPORTS[f"{HOST}.engine.girard"] | IMPORTS[f"{HOST}.engine.corrections"]
    assert {name for name in used if part(name, HOST) != "contracts"} == {f"{HOST}.engine.girard"}


def test_every_draw_follows_rng():
    # A plot only picks which dots to show, and the kit makes up its own data.
    working = [name for name in FILES if part(name, HOST) not in ("report", "testing")]
    made = {name for name in working if "default_rng(" in FILES[name].read_text()}
    assert made == {f"{HOST}.contracts.layout", f"{HOST}.engine.streams"}


def test_there_is_no_circle():
    assert len(list(graphlib.TopologicalSorter(IMPORTS).static_order())) == len(FILES)


def test_the_host_never_names_the_plugins():
    assert not [name for name, path in FILES.items() if name.startswith(HOST) and PLUGINS in path.read_text()]


def test_plugins_import_only_what_is_public():
    used = {other for name in FILES if name.startswith(PLUGINS) for other in IMPORTS[name]}
    assert {part(other, HOST) for other in used} == {None, "contracts"}


def test_nothing_outside_the_evaluators_knows_their_kinds():
    package = f"{HOST}.engine.evaluators"
    used = {other for name in FILES if not name.startswith(package) for other in IMPORTS[name]}
    kinds = {
        name
        for name in FILES
        for node in ast.walk(TREES[name])
        if isinstance(node, ast.ClassDef)
        and any(ast.unparse(base).endswith("Evaluator") for base in node.bases)
    }
    assert kinds
    assert not kinds & used

"""The code keeps to what docs/architecture.md says of it."""

import re
import subprocess


def test_includes_point_one_way(root):
    page = (root / "docs/architecture.md").read_text()
    table = dict(re.findall(r"^\| `src/(\w+)` \|.*\|(.*)\|$", page, re.M))
    assert set(table) == {folder.name for folder in (root / "src").iterdir()}
    earlier = {"base", "trntune"}
    for folder, others in table.items():
        earlier.add(folder)
        allowed = {"base", "trntune", folder, *re.findall(r"\w+", others)}
        assert allowed <= earlier
        for file in (root / "src" / folder).rglob("*.[ch]"):
            included = re.findall(r'^#include "(\w+)/', file.read_text(), re.M)
            assert set(included) <= allowed, file


def circles(edges):
    """The largest sets of files in which each leads to every other."""

    def reached(start):
        seen, waiting = set(), [start]
        while waiting:
            fresh = edges.get(waiting.pop(), set()) - seen
            seen |= fresh
            waiting += fresh
        return seen

    reach = {file: reached(file) for file in edges}
    groups = {frozenset(b for b in reach[a] if a in reach.get(b, ())) for a in reach}
    return sorted(sorted(group) for group in groups if len(group) > 1)


def test_circles_are_found():
    assert circles({"a": {"b"}, "b": {"c"}, "c": {"a", "d"}, "d": {"d"}}) == [["a", "b", "c"]]


def test_no_c_files_include_each_other_in_a_circle(root):
    """A .c file and its .h file count as one."""
    edges = {}
    for file in (root / "src").rglob("*.[ch]"):
        name = file.relative_to(root / "src").with_suffix("").as_posix()
        included = re.findall(r'^#include "(.*)\.h"', file.read_text(), re.M)
        edges.setdefault(name, set()).update(included)
    assert circles(edges) == []


def test_no_c_files_call_each_other_in_a_circle(root, build):
    """As the linker sees it. The page lists the folders that hold a recursive walk."""
    objects = {}
    for source in (root / "src").rglob("*.c"):
        name = source.relative_to(root)
        (found,) = build.glob(f"CMakeFiles/trntune*.dir/{name}.o")
        objects[str(found)] = name.as_posix()
    listing = subprocess.run(["nm", "-APg", *objects], capture_output=True, text=True, check=True)
    symbols = re.findall(r"^(.*\.o): (\S+) (\w)", listing.stdout, re.M)
    homes = {symbol: objects[path] for path, symbol, kind in symbols if kind in "TDRB"}
    edges = {}
    for path, symbol, kind in symbols:
        if kind == "U" and symbol in homes:
            edges.setdefault(objects[path], set()).add(homes[symbol])
    page = (root / "docs/architecture.md").read_text()
    recursive = re.findall(r"^\| `(src/\w+/\w+)` \|", page, re.M)
    folders = [{file.rpartition("/")[0] for file in circle} for circle in circles(edges)]
    assert sorted(set(map(" and ".join, folders))) == sorted(recursive), circles(edges)


def test_options_are_read_at_the_edge(root):
    """In a module's settings, or beside the table that declares them."""
    lookup = re.compile(r"\b(option_(text|text_at|list|given|integer|number|choice)|options_\w+)\(")
    keeps_them = re.compile(r"options_copy\(")  # only so that they outlive the caller's
    for file in (root / "src").rglob("*.[ch]"):
        text = file.read_text()
        is_edge = file.stem in ("settings", "options", "config") or "option_spec" in text
        assert is_edge or not lookup.search(keeps_them.sub("", text)), file


def test_the_files_that_the_manual_names_exist(root):
    for page in [root / "README.md", *root.glob("docs/*.md")]:
        paths = r"`((?:src|include|python|scripts|tests|bench|examples)/[\w./-]+)[` ]"
        for path in re.findall(paths, page.read_text()):
            assert (root / path).exists(), f"{page.name}: {path}"

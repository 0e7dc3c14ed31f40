"""The manual stays true: its `sh` blocks run, its links lead somewhere, and its flags exist."""

import os
import re
import shutil
import sys
from pathlib import Path

import pytest
from manual import BLOCK, README, ROOT, blocks, check_console, run_python, run_script

PAGES = [README, *sorted(ROOT.glob("docs/*.md"))]


def name(page):
    return page.name


@pytest.fixture
def place(build, tmp_path):
    """The folder and the environment in which an example runs."""
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    (tmp_path / "build").symlink_to(build)
    return tmp_path, {
        **os.environ,
        "PATH": f"{build}:{Path(sys.executable).parent}:{os.environ['PATH']}",
        "PYTHONPATH": str(ROOT / "python"),
        "TRNTUNE_CACHE": str(tmp_path / "cache"),
    }


@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page, "sh")], ids=name)
def test_commands_run(page, place):
    run_script("".join(blocks(page, "sh")), *place)


@pytest.mark.parametrize("block", blocks(README, "console"), ids=lambda block: block.split()[2])
def test_the_readme_shows_real_output(block, place):
    check_console(block, *place)


@pytest.mark.parametrize("page", [README, ROOT / "docs/values.md"], ids=name)
def test_python_runs(page, place):
    run_python(page, *place)


def anchors(page):
    headings = re.findall(r"^#+ (.*)", BLOCK.sub("", page.read_text()), re.M)
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=name)
def test_links_lead_somewhere(page):
    text = re.sub(r"`[^`\n]*`", "", BLOCK.sub("", page.read_text()))
    for link in re.findall(r"\]\((?!https?:)([^)\s]+)\)", text):
        file, _, anchor = link.partition("#")
        target = page.parent / file if file else page
        assert target.exists(), link
        assert not anchor or anchor in anchors(target), link


def test_the_readme_lists_every_page():
    readme = (ROOT / "README.md").read_text()
    assert [page.name for page in PAGES[1:] if f"(docs/{page.name})" not in readme] == []


def test_commands_that_need_hardware_or_data_use_real_flags(trntune):
    for page in PAGES:
        script = "".join(blocks(page, "shell")).replace("\\\n", " ")
        for command, rest in re.findall(r"\btrntune ([a-z]+) (.*)", script):
            known = re.findall(r"--[a-z-]+", trntune(command, "--help").stdout)
            used = re.findall(r"--[a-z][a-z-]+", re.split(r" -- | # ", rest)[0])
            assert set(used) <= set(known), f"{page.name}: trntune {command} {rest}"

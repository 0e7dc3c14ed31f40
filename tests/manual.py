"""The examples in the manual's pages, and how to run them."""

import re
import subprocess
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
README = ROOT / "README.md"
BLOCK = re.compile(r"^```(\w*)\n(.*?)^```$", re.M | re.S)


def blocks(page, *languages):
    return [text for language, text in BLOCK.findall(page.read_text()) if language in languages]


def run_script(script, folder, environment):
    done = subprocess.run(
        ["sh", "-exc", script],
        cwd=folder,
        env=environment,
        capture_output=True,
        text=True,
        timeout=300,
        check=False,
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def check_console(block, folder, environment):
    """The lines that it shows are among those that its command prints."""
    command, *shown = block.replace("\\\n", "").splitlines()
    printed = run_script(command.removeprefix("$ "), folder, environment).splitlines()
    assert set(shown) - {"..."} <= set(printed)


def run_python(page, folder, environment):
    (folder / "page.py").write_text("".join(blocks(page, "python")))
    run_script("python3 page.py", folder, environment)

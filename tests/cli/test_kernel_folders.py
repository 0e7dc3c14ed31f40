"""A kernel loads from the folders that people really keep it in."""

import pytest

KERNEL = """
import nki
import nki.language as nl
{imports}

@nki.jit
def shift(x):
    assert OFFSET == 7
    nl.store(x, nl.add(nl.load(x), OFFSET))
"""


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)


@pytest.mark.parametrize("top", ["ops", "json", "my ops-1.2"])
@pytest.mark.parametrize(
    ("imports", "others"),
    [
        ("from .near import OFFSET", {"inner/near.py": "OFFSET = 7"}),
        ("from ..far import OFFSET", {"far.py": "OFFSET = 7"}),
        ("from ..far import OFFSET", {"far.py": "OFFSET = 7", "inner/__init__.py": ""}),
        (
            "from .near import OFFSET",
            {"inner/near.py": "from ..far import OFFSET", "far.py": "OFFSET = 7"},
        ),
    ],
    ids=["beside", "above", "above a package", "above, through a helper"],
)
def test_a_folder_without_an_init_file_is_a_package(trntune, top, imports, others):
    write(trntune.folder / top, {"inner/shift.py": KERNEL.format(imports=imports), **others})
    assert trntune.json("sim", f"{top}/inner/shift.py::shift", "--arg", "f32[8,8]")["latency_ns"]

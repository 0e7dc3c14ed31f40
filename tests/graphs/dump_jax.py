"""Saves the models of jax_models.py in every form that JAX offers, with XLA's values.

With JAX installed, `python tests/graphs/dump_jax.py FOLDER [MODEL...]` makes a folder for each.
TRNTUNE_GRAPHS=FOLDER adds them to the graphs of test_dumps.py.
"""

import json
import sys
from pathlib import Path

import jax
import numpy as np
from jax_models import MODELS


def hlo_type(name):
    for word, short in ("float", "f"), ("uint", "u"), ("int", "s"), ("bool", "pred"):
        name = name.replace(word, short)
    return name


def save_arrays(folder, prefix, arrays):
    for number, array in enumerate(map(np.asarray, arrays)):
        stored = array.view(np.uint16) if array.dtype.name == "bfloat16" else array
        np.save(folder / f"{prefix}{number}.npy", stored)
    return [{"shape": array.shape, "dtype": hlo_type(array.dtype.name)} for array in arrays]


def dump(folder, function, arguments, donated=()):
    folder.mkdir(parents=True, exist_ok=True)
    lowered = jax.jit(function, keep_unused=True, donate_argnums=donated).lower(*arguments)
    compiled = lowered.compile()
    generic = lowered.compiler_ir().operation.get_asm(print_generic_op_form=True)
    texts = {
        "graph.hlo.txt": lowered.as_text("hlo"),
        "graph.stablehlo.mlir": lowered.as_text(),
        "located.hlo.txt": lowered.as_text("hlo", debug_info=True),
        "located.stablehlo.mlir": lowered.as_text(debug_info=True),
        "generic.stablehlo.mlir": generic,
        "optimised.hlo.txt": compiled.as_text(),
    }
    for name, text in texts.items():
        (folder / name).write_text(text)
    proto = lowered.compiler_ir("hlo").as_serialized_hlo_module_proto()
    (folder / "graph.hlo.pb").write_bytes(proto)
    meta = {
        "inputs": save_arrays(folder, "in", jax.tree.leaves(arguments)),
        "outputs": save_arrays(
            folder, "out", jax.tree.leaves(compiled(*jax.tree.map(np.array, arguments)))
        ),
    }
    (folder / "meta.json").write_text(json.dumps(meta))


if __name__ == "__main__":
    jax.config.update("jax_hlo_source_file_canonicalization_regex", ".*/")
    for name in sys.argv[2:] or MODELS:
        dump(Path(sys.argv[1], name), *MODELS[name])

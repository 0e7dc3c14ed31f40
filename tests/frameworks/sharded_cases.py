"""Run with JAX: saves sharded models in every form, with their whole inputs and JAX's results."""

import os
import sys
from pathlib import Path

os.environ["XLA_FLAGS"] = "--xla_force_host_platform_device_count=4"

import jax
import jax.numpy as jnp
import numpy as np
from jax.sharding import Mesh, NamedSharding
from jax.sharding import PartitionSpec as P

sys.path.insert(0, str(Path(__file__).parents[1] / "graphs"))
from dump_jax import dump
from jax_models import MODELS, f32, ids, weights

MESH = Mesh(np.array(jax.devices()).reshape(2, 2), ("data", "model"))
COLUMNS, ROWS = P(None, None, "model"), P(None, "model")


def decode(tokens, table, qkv, out, up, down, cache, total=lambda x: x):
    """Scanned layers, split by heads and by hidden features. `cache` is [layer, batch, time, :]."""

    def layer(x, given):
        qkv, out, up, down, cache = given
        cache = cache.at[:, -1].set(x @ qkv)
        heads = cache.reshape(*cache.shape[:2], -1, 4)
        attended = jax.nn.softmax(jnp.einsum("bhd,bthd->bht", heads[:, -1], heads))
        x += total(jnp.einsum("bht,bthd->bhd", attended, heads).reshape(len(x), -1) @ out)
        return x + total(jax.nn.silu(x @ up) @ down), cache

    return jax.lax.scan(layer, table[tokens], (qkv, out, up, down, cache))


def decoder(is_manual):
    cache = P(None, "data", None, "model")
    # Splitting the table's rows makes the partitioner use the device's number.
    specs = P("data"), P() if is_manual else P("model"), COLUMNS, ROWS, COLUMNS, ROWS, cache
    shapes = (2, 16, 16), (2, 16, 16), (2, 16, 24), (2, 24, 16)
    arguments = ids(20, 4), f32(20, 16), *(weights(*shape) for shape in shapes), f32(2, 4, 6, 16)
    function = decode
    if is_manual:
        function = jax.shard_map(
            lambda *given: decode(*given, total=lambda x: jax.lax.psum(x, "model")),
            mesh=MESH,
            in_specs=specs,
            out_specs=(P("data"), cache),
            check_vma=False,
        )
    return function, arguments, specs, (6,)


def training():
    """Fully sharded weights: they are gathered, and their gradients summed."""

    def step(x, w):
        return w - 0.1 * jax.grad(lambda w: jnp.mean(jnp.tanh(x @ w) ** 2))(w)

    return step, (f32(8, 16), weights(16, 12)), (P("data"), P("data", "model")), ()


def mixed():
    """A shard_map over one axis, among operations that are left to the compiler."""

    def shifted(x):
        return jax.lax.ppermute(x, "data", [(0, 1), (1, 0)]) + jax.lax.axis_index("data")

    def function(x):
        mapped = jax.shard_map(shifted, mesh=MESH, in_specs=P("data"), out_specs=P("data"))
        y = mapped(x * np.arange(12.0, dtype=np.float32) ** 2)
        return jax.lax.with_sharding_constraint(y, NamedSharding(MESH, P(None, "data"))).cumsum(0)

    return function, (f32(8, 12),), (P("data", "model"),), ()


CASES = {
    "automatic": decoder(False),
    "manual": decoder(True),
    "training": training(),
    "mixed": mixed(),
}
UNSHARDED = ["llama_attention", "decode_step", "moe_with_capacity", "resnet", "training_step"]

if __name__ == "__main__":
    for name, (function, arguments, specs, donated) in CASES.items():
        placed = [
            jax.device_put(x, NamedSharding(MESH, spec))
            for x, spec in zip(arguments, specs, strict=True)
        ]
        dump(Path(sys.argv[1], name), function, placed, donated)
        if name in ("automatic", "manual"):
            jax.config.update("jax_use_shardy_partitioner", False)
            dump(Path(sys.argv[1], f"{name}_gspmd"), function, placed, donated)
            jax.config.update("jax_use_shardy_partitioner", True)
    for name in UNSHARDED:
        dump(Path(sys.argv[1], name), *MODELS[name])

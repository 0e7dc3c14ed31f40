"""Small models with layers, loops and donated arguments. `python layered_models.py FOLDER
[MODEL...]` saves them as dump_jax.py does."""

import sys
from pathlib import Path

import jax
import jax.numpy as jnp
from dump_jax import dump
from jax import lax, nn
from jax_models import f32, ids, rms_norm, rotary, weights

LAYERS, BATCH, CONTEXT, HEADS, HEAD, WIDTH = 6, 3, 24, 2, 16, 32
MODELS = {}


def model(*arguments, donated=()):
    def register(function):
        MODELS[function.__name__] = function, arguments, donated
        return function

    return register


def stacked(*shape):
    return jnp.stack([weights(*shape) for _ in range(LAYERS)])


def unstacked(tree):
    return [jax.tree.map(lambda array, i=i: array[i], tree) for i in range(LAYERS)]


BLOCKS = {name: stacked(WIDTH, WIDTH) for name in "qkvo"}
BLOCKS |= {"up": stacked(WIDTH, 48), "down": stacked(48, WIDTH), "norm": f32(LAYERS, WIDTH)}
CACHES = tuple(f32(LAYERS, BATCH, CONTEXT, HEADS, HEAD) for _ in "kv")
STEP = weights(50, WIDTH), ids(50, BATCH), ids(CONTEXT, BATCH)


def block(w, x, places, caches):
    with jax.named_scope("attention"):
        h = rms_norm(x, w["norm"])
        q, k, v = ((h @ w[name]).reshape(1, BATCH, HEADS, HEAD) for name in "qkv")
        q, k = rotary(q, places)[0], rotary(k, places)[0]
        rows = jnp.arange(BATCH)
        keys, values = caches[0].at[rows, places].set(k), caches[1].at[rows, places].set(v[0])
        scores = jnp.einsum("bhd,bthd->bht", q, keys) / 4
        seen = jnp.arange(CONTEXT) <= places[:, None, None]
        mixed = jnp.einsum("bht,bthd->bhd", nn.softmax(jnp.where(seen, scores, -1e30)), values)
        x = x + mixed.reshape(BATCH, WIDTH) @ w["o"]
    with jax.named_scope("mlp"):
        return x + nn.silu(x @ w["up"]) @ w["down"], (keys, values)


@model(unstacked(CACHES), unstacked(BLOCKS), *STEP, donated=0)
def decode_unrolled(caches, blocks, table, tokens, places):
    x, updated = table[tokens], []
    for number, (w, cache) in enumerate(zip(blocks, caches, strict=True)):
        with jax.named_scope(f"layer{number}"):
            x, cache = block(w, x, places, cache)
        updated.append(cache)
    return x @ table.T, updated


@model(CACHES, BLOCKS, *STEP, donated=0)
def decode_scanned(caches, blocks, table, tokens, places):
    x, updated = lax.scan(
        lambda x, layer: block(layer[0], x, places, layer[1]), table[tokens], (blocks, caches)
    )
    return x @ table.T, updated


@model(CACHES, BLOCKS, *STEP, donated=0)
def decode_carried(caches, blocks, table, tokens, places):
    def layer(number, state):
        w, own = jax.tree.map(lambda array: array[number], (blocks, state[1]))
        x, own = block(w, state[0], places, own)
        return x, jax.tree.map(lambda whole, part: whole.at[number].set(part), state[1], own)

    x, updated = lax.fori_loop(0, LAYERS, layer, (table[tokens], caches))
    return x @ table.T, updated


def mlp(x, w):
    return x + jnp.tanh(x @ w["up"]) @ w["down"]


def momentum_step(loss, state):
    value, gradients = jax.value_and_grad(loss)(state[0])
    momenta = jax.tree.map(lambda m, g: 0.9 * m + g, state[1], gradients)
    return (jax.tree.map(lambda w, m: w - 0.1 * m, state[0], momenta), momenta), value


def mlp_state():
    return [{"up": stacked(WIDTH, 48), "down": stacked(48, WIDTH)} for _ in "wm"]


def training(layer):
    def step(state, x):
        def loss(layers):
            y = x
            for w in layers:
                y = layer(y, w)
            return jnp.mean(y**2)

        return momentum_step(loss, state)

    return step


for name, each_layer in ("train", mlp), ("train_checkpointed", jax.checkpoint(mlp)):
    given = tuple(map(unstacked, mlp_state())), f32(300, WIDTH)
    MODELS[name] = training(each_layer), given, 0


@model(tuple(mlp_state()), f32(40, WIDTH), donated=0)
def train_scanned(state, x):
    layer = jax.checkpoint(lambda y, w: (mlp(y, w), None), prevent_cse=False)
    return momentum_step(lambda layers: jnp.mean(lax.scan(layer, x, layers)[0] ** 2), state)


@model(f32(4, WIDTH), weights(WIDTH, WIDTH), jnp.int32(5))
def generate(x, w, count):
    """The inner loop runs a different number of times in each round of the outer one."""

    def shrink(y):
        return lax.while_loop(lambda y: jnp.abs(y).max() > 0.3, lambda y: y * 0.7, y)

    return lax.fori_loop(0, count, lambda i, y: shrink((1 + i) * jnp.tanh(y @ w)), x)


if __name__ == "__main__":
    jax.config.update("jax_hlo_source_file_canonicalization_regex", ".*/")
    for name in sys.argv[2:] or MODELS:
        dump(Path(sys.argv[1], name), *MODELS[name])

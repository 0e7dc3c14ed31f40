"""A repeated call is traced from a recipe, and must give the program that the call itself does."""

import random

import pytest
from kernels import instructions, legacy, nki
from trntune.tracer.recording import compound

nl, nisa = legacy.language, legacy.isa


def steps(x, out, tiles, total):
    """Each takes two tiles, a column and a mask."""

    def assign(dst, value):
        dst[...] = value

    def add_to(dst, value):
        dst += value

    return [
        lambda a, b, at, mask: assign(a, nl.load(x[:, nl.ds(at, 16)])),
        lambda a, b, at, mask: nl.store(out[:, nl.ds(at, 16)], value=a, mask=mask),
        lambda a, b, at, mask: nl.store(value=nl.exp(b), dst=out[:, nl.ds(at, 16)]),
        lambda a, b, at, mask: assign(a, nl.subtract(b, y=a, mask=mask)),
        lambda a, b, at, mask: assign(a, nl.multiply(b, random.choice([2, 2.0, 3]))),
        lambda a, b, at, mask: assign(a, nl.where(nl.greater(b, 0), b, tiles[0][:, 0:16])),
        lambda a, b, at, mask: assign(a, nl.add(b, a[0, :])),
        lambda a, b, at, mask: assign(a, nl.softmax(b, axis=1)),
        lambda a, b, at, mask: assign(a, nl.zeros((32, 16), nl.float32)),
        lambda a, b, at, mask: assign(a, b),
        lambda a, b, at, mask: add_to(a, nisa.tensor_scalar(b, nl.add, a[:, at % 16], mask=mask)),
        lambda a, b, at, mask: add_to(total, nl.matmul(a, b, transpose_x=True)),
    ]


def random_kernel(x, seed):
    random.seed(seed)
    out = nl.ndarray(x.shape, x.dtype, nl.shared_hbm)
    tiles = [nl.load(x) for _ in range(3)]
    total = nl.zeros((16, 16), nl.float32, nl.psum)
    p, f = nl.mgrid[0:32, 0:16]
    choices = steps(x, out, tiles, total)
    for _ in range(400):
        a, b = (random.choice(tiles)[p, f + 16 * random.randrange(4)] for _ in range(2))
        mask = random.choice([None, None, f < 16, f < 9, (f >= 3) & (p < 20), f < 0])
        random.choice(choices)(a, b, random.randrange(48), mask)
    return out, total, *tiles


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("jit", [legacy.jit, nki.jit], ids=["legacy", "current"])
def test_recipes_change_nothing(jit, seed, monkeypatch):
    followed, follow = [], compound.Recipe.follow
    monkeypatch.setattr(compound.Recipe, "follow", lambda *args: followed.append(follow(*args)))
    remembered = instructions(jit(random_kernel), "f32[32,64]", seed)
    assert len(followed) > 150

    followed.clear()
    monkeypatch.setattr(
        compound, "_first_call", lambda active, _, call: compound._call(active, call)
    )
    assert instructions(jit(random_kernel), "f32[32,64]", seed) == remembered
    assert not followed

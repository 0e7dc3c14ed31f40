"""First drafts, each with one thing for a rewrite to mend."""

import nki.isa as nisa
import nki.language as nl


def tile(*shape, buffer=nl.sbuf):
    return nl.ndarray(shape, dtype=nl.float32, buffer=buffer)


def like(x):
    return nl.ndarray(x.shape, dtype=x.dtype, buffer=nl.shared_hbm)


def stored(value):
    out = like(value)
    nl.store(out, value)
    return out


def columns(x, width=64):
    out = like(x)
    for i in range(x.shape[1] // width):
        part = nl.ds(i * width, width)
        nl.store(out[:, part], nl.exp(nl.load(x[:, part])))
    return out


def rows(x):
    out = like(x)
    for i in range(x.shape[0]):
        nl.store(out[i : i + 1, :], nl.tanh(nl.load(x[i : i + 1, :])))
    return out


def blocks(x):
    out = like(x)
    for i in range(x.shape[0] // 128):
        part = nl.ds(i * 128, 128)
        nl.store(out[part, :], nl.exp(nl.load(x[part, :])))
    return out


def matmul(a, b):
    (depth, height), width = a.shape, b.shape[1]
    out = nl.ndarray((height, width), dtype=a.dtype, buffer=nl.shared_hbm)
    for m in range(height // 128):
        for n in range(width // 512):
            total = tile(128, 512, buffer=nl.psum)
            for k in range(depth // 128):
                left = nl.load(a[nl.ds(k * 128, 128), nl.ds(m * 128, 128)])
                right = nl.load(b[nl.ds(k * 128, 128), nl.ds(n * 512, 512)])
                nisa.nc_matmul(total, left, right, accumulate=k > 0)
            nl.store(out[nl.ds(m * 128, 128), nl.ds(n * 512, 512)], nl.copy(total))
    return out


def two_loops(x):
    out, held = like(x), tile(*x.shape)
    for i in range(x.shape[1] // 64):
        nisa.dma_copy(held[:, nl.ds(i * 64, 64)], x[:, nl.ds(i * 64, 64)])
    for j in range(x.shape[1] // 64):
        nl.store(out[:, nl.ds(j * 64, 64)], nl.exp(held[:, nl.ds(j * 64, 64)]))
    return out


def held_weights(x, weights):
    out, held = like(x), tile(*weights.shape)
    parts = [nl.ds(start, 1024) for start in range(0, x.shape[1], 1024)]
    for part in parts:
        nisa.dma_copy(held[:, part], weights[:, part])
    for i in range(x.shape[0] // 128):
        for part in parts:
            block = nl.ds(i * 128, 128)
            nl.store(out[block, part], nl.multiply(nl.load(x[block, part]), held[:, part]))
    return out


def through_hbm(x):
    out, between = like(x), nl.ndarray(x.shape, dtype=x.dtype, buffer=nl.private_hbm)
    for i in range(x.shape[0] // 128):
        part = nl.ds(i * 128, 128)
        nl.store(between[part, :], nl.exp(nl.load(x[part, :])))
    for j in range(x.shape[0] // 128):
        part = nl.ds(j * 128, 128)
        nl.store(out[part, :], nl.tanh(nl.load(between[part, :])))
    return out


def copied(x):
    return stored(nl.exp(nl.copy(nl.load(x))))


def silu(x):
    value = nl.load(x)
    below = nl.add(nl.exp(nl.multiply(value, -1.0)), 1.0)
    return stored(nl.multiply(value, nl.reciprocal(below)))


def one_silu(x):
    return stored(nl.silu(nl.load(x)))


def scaled(x):
    return stored(nl.add(nl.multiply(nl.load(x), 3.0), 1.0))


def updated(x, decay):
    state, factor = tile(128, 64), nl.load(decay)
    nisa.memset(state, 1.0)
    for i in range(x.shape[1] // 64):
        nisa.tensor_scalar(state, state, nl.multiply, factor)
        nisa.tensor_tensor(state, state, nl.load(x[:, nl.ds(i * 64, 64)]), nl.add)
    return stored(nl.add(nl.multiply(state, 3.0), 1.0))


def summed(x):
    return stored(nl.sum(nl.exp(nl.load(x)), axis=1, keepdims=True))


def filtered(x, weights):
    (height, width), taps = x.shape, weights.shape[1]
    count = width - taps + 1
    data, terms, total = nl.load(x), tile(height, count, taps), tile(height, count)
    windows = data.ap([[width, height], [1, count], [1, taps]])
    repeated = nl.load(weights).ap([[taps, height], [0, count], [1, taps]])
    nisa.tensor_tensor(terms, windows, repeated, nl.multiply)
    nisa.tensor_reduce(total, nl.add, terms, axis=2)
    return stored(total)


def decayed(decay, x):
    a, b, states = nl.load(decay), nl.load(x), tile(*x.shape)
    state, kept = tile(128, 1), tile(128, 1)
    nisa.memset(state, 0.0)
    for t in range(x.shape[1]):
        nisa.tensor_tensor(kept, state, a[:, t : t + 1], nl.multiply)
        nisa.tensor_tensor(state, kept, b[:, t : t + 1], nl.add)
        nisa.tensor_copy(states[:, t : t + 1], state)
    return stored(states)


def on_vector(x):
    result = tile(*x.shape)
    nisa.tensor_scalar(result, nl.load(x), nl.multiply, 3.0, engine=nisa.engine.vector)
    return stored(result)


def gated(x):
    value = nl.load(x)
    return stored(nl.multiply(nl.tanh(value), value))


def turned(x):
    result = tile(x.shape[1], x.shape[0])
    nisa.dma_copy(result, x.ap([[1, x.shape[1]], [x.shape[1], x.shape[0]]]))
    return stored(result)


def turned_on_chip(x):
    turned = tile(x.shape[1], x.shape[0], buffer=nl.psum)
    nisa.nc_transpose(turned, nl.load(x))
    return stored(nl.copy(turned))


def carried(x):
    """No iteration can start before the last has ended, and no scan says it."""
    out, state = like(x), tile(128, 1)
    nisa.memset(state, 0.0)
    for t in range(x.shape[1]):
        nisa.activation(state, nl.tanh, nl.load(x[:, t : t + 1]), bias=state)
        nl.store(out[:, t : t + 1], state)
    return out


def by_hand(x):
    with nl.no_reorder():
        return columns(x)


def running_sum(x):
    sums = nl.load(x)
    for t in range(1, x.shape[1]):
        nisa.tensor_tensor(sums[:, t : t + 1], sums[:, t : t + 1], sums[:, t - 1 : t], nl.add)
    return stored(sums)

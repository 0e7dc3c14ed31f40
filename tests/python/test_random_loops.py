"""Random loop bodies give the values under `affine_range` that they give under `range`."""

import os
import random

import numpy as np
from kernels import compute, legacy, uniform
from numpy.testing import assert_allclose
from trntune.tracer.legacy import purity
from trntune.tracer.loading import tracing

nl = legacy.language
X = uniform(4, 16)

HEAD = """
import collections, itertools, math
import numpy as np
class State:
    count = 0
    def step(self):
        self.count += 1
        return self.count
calls = 0
def bump():
    global calls
    calls += 1
    return calls
def body(x, total, loop):
    state, array, cell, table = State(), np.zeros(1, int), [0], {"0": 3, "2": 5}
    stream, queue, n, tile = itertools.count(), collections.deque(range(9)), 0, x[:, 1]
    i = j = k = 1
    def peek():
        return n
"""
PURE = ["{i}", "2 * {i} + {j}", "({i} + {j}) // 2", "{i} % 3", "7", "min({i}, 9)", "math.ceil(2.5)"]
READS = ["n", "peek()", "cell[0]", "int(array[0])", "state.count", "State.count", "queue[0]"]
ODD = [
    *("state.step()", "bump()", "next(stream)", "{i} * {j}", "len(f'{{{i}}}')"),
    *("table.get(str({i}), 0)", "int(isinstance({i}, int))", "int({i} > 1)"),
]
EFFECTS = [
    *("n += 1", "n = {value}", "cell[0] += 1", "array += 1", "State.count += 1", "queue.rotate()"),
    *("tile = x[:, {value} % 16]", "tile = tile * 0.5", "if {value} % 4 == 1: break"),
    *("if {value} % 3 == 0: continue", "if {value} % 7 == 6: return", "name = f'tile{{{i}}}'"),
]
WORK = ["total += x[:, {value} % 16]", "total += tile * x[:, {value} % 16]", "total *= 0.5"]


def statements(generator, depth):
    for _ in range(generator.randint(1, 3)):
        names = {name: generator.choice("ijk"[: max(depth, 1)]) for name in "ij"}
        kinds = generator.choices([PURE, READS, ODD], [6, 3, 1])[0]
        value = f"({generator.choice(kinds).format(**names)})"
        if depth < 3 and generator.random() < (0.3 if depth else 0.8):
            yield f"for {'ijk'[depth]} in loop({generator.choice(['3', '4', '1, 6, 2', '2'])}):"
            yield from (f"    {line}" for line in statements(generator, depth + 1))
        else:
            lines = EFFECTS if depth and generator.random() < 0.3 else WORK
            yield generator.choice(lines).format(value=value, **names)


def compiled(source):
    namespace = {"__name__": "random_kernel"}
    exec(source, namespace)
    return namespace["body"]


def test_a_random_body_means_what_it_does_in_python(monkeypatch):
    proofs, trials = [], []

    def noting(outcomes, function):
        return lambda *args: outcomes.append(function(*args)) or outcomes[-1]

    monkeypatch.setattr(purity.Proof, "is_complete", noting(proofs, purity.Proof.is_complete))
    monkeypatch.setattr(tracing, "differing_loops", noting(trials, tracing.differing_loops))
    for seed in range(3000 if os.environ.get("TRNTUNE_THOROUGH") else 200):
        source = HEAD + "".join(f"    {line}\n" for line in statements(random.Random(seed), 0))
        expected = np.ones(4, np.float32)
        compiled(source)(X, expected, range)

        def kernel(x, body):
            total, result = nl.ones((4, 1), nl.float32), nl.ndarray((4, 1), x.dtype, nl.shared_hbm)
            body(nl.load(x), total, nl.affine_range)
            nl.store(result, total)
            return result

        got = compute(legacy.jit(kernel), X, compiled(source))
        assert_allclose(got[:, 0], expected, rtol=1e-4, atol=1e-4, err_msg=source)
    kept = [not blamed for blamed in trials]
    assert min(proofs.count(True), proofs.count(False), kept.count(True), kept.count(False)) >= 5

"""A legacy loop is traced once where it can be, and always means what Python's would."""

import operator
import random

import numpy as np
import pytest
from kernels import compute, legacy, uniform
from numpy.testing import assert_allclose
from trntune.tracer.values.symbols import Division, Loop, Retrace, Symbol, bounds

nl = legacy.language
X = uniform(8, 12)


def plain(x, total, loop):
    for i in loop(3):
        for j in loop(1, 8, 2):
            total += x[:, (4 * i + j) % 12] * x[:, (i + j) // 3]


def branching(x, total, loop):
    for i in loop(6):
        total += x[:, i] * (2.0 if i % 3 == 0 else -1.0)


def index_as_number(x, total, loop):
    for i in loop(4):
        total += x[:, 0] * (i + 0.5) + i + 2**i + (i << 1) + 6 // (i + 1)


def triangular(x, total, loop):
    for i in loop(4):
        for j in loop(i + 1):
            total += x[:, j] * x[:, min(i, 2)]


def counter(x, total, loop):
    column = 0
    for _ in loop(4):
        total += x[:, column]
        column += 2


def rebinding(x, total, loop):
    product = x[:, 0]
    for i in loop(3):
        product = product * x[:, i]
    total += product


def list_of_tiles(x, total, loop):
    tiles = []
    for i in loop(4):
        tiles.append(x[:, i] + 1)
    for tile in tiles:
        total += tile


def hidden_state(x, total, loop):
    class Cursor:
        at = 0

        def next(self):
            self.at += 1
            return self.at

    cursor = Cursor()
    for _ in loop(4):
        total += x[:, cursor.next()]


def iterator(x, total, loop):
    columns = iter([3, 1, 4, 1])
    for _ in loop(4):
        total += x[:, next(columns)]


def index_after_loop(x, total, loop):
    for i in loop(4):
        total += x[:, i]
    total += x[:, i]


def early_exit(x, total, loop):
    for i in loop(4):
        total += x[:, i]
        break
    total += x[:, 5]


def enumerated(x, total, loop):
    for count, i in enumerate(loop(2, 6)):
        total += x[:, i] * count


BODIES = [
    plain,
    branching,
    index_as_number,
    triangular,
    counter,
    rebinding,
    list_of_tiles,
    hidden_state,
    iterator,
    index_after_loop,
    early_exit,
    enumerated,
]


@pytest.mark.parametrize("body", BODIES)
def test_a_loop_means_what_it_does_in_python(body):
    @legacy.jit
    def kernel(x):
        total, result = nl.zeros((8, 1), nl.float32), nl.ndarray((8, 1), nl.float32, nl.shared_hbm)
        body(nl.load(x), total, nl.affine_range)
        nl.store(result, total)
        return result

    expected = np.zeros(8, np.float32)
    body(X, expected, range)
    assert_allclose(compute(kernel, X)[:, 0], expected, rtol=1e-5, atol=1e-6)


def test_a_plain_body_runs_once(capsys):
    @legacy.jit
    def kernel(x):
        result = nl.ndarray(x.shape, x.dtype, nl.shared_hbm)
        for i in nl.affine_range(12):
            print("body")
            nl.store(result[:, i], nl.load(x[:, 11 - i]))
        return result

    assert_allclose(compute(kernel, X), X[:, ::-1])
    assert capsys.readouterr().out == "body\n"


def value_of(value, indices):
    if isinstance(value, Symbol):
        return value.constant + sum(c * value_of(atom, indices) for atom, c in value.terms.items())
    if isinstance(value, Division):
        return divmod(value_of(value.numerator(), indices), value.divisor)[value.is_remainder]
    return indices[value] if isinstance(value, Loop) else value


def test_symbols_compute_what_integers_do():
    generator, symbolic = random.Random(0), 0
    for _ in range(2000):
        indices = {Loop(n, n, 9): generator.randrange(10) for n in range(2)}
        pairs = [(Symbol({loop: 1}, 0), value) for loop, value in indices.items()]
        try:
            for _ in range(5):
                constant = generator.randrange(1, 9)
                operation = generator.choice(
                    [operator.add, operator.sub, operator.mul, operator.floordiv, operator.mod]
                )
                left, right = (
                    generator.choice(pairs),
                    generator.choice([(constant, constant)] * 6 + pairs),
                )
                pairs.append(
                    tuple(operation(*operands) for operands in zip(left, right, strict=True))
                )
        except (Retrace, ZeroDivisionError):
            pass
        symbol, value = pairs[-1]
        symbolic += isinstance(symbol, Symbol) and len(pairs) == 7
        assert value_of(symbol, indices) == value
        assert bounds(symbol)[0] <= value <= bounds(symbol)[1]
    assert symbolic > 300

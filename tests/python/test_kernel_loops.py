"""A legacy loop is traced once where it can be, and always means what Python's would."""

import collections
import functools
import itertools
import operator
import random
import types

import numpy as np
import pytest
from kernels import compute, legacy, opcodes, uniform
from numpy.testing import assert_allclose
from trntune import Error
from trntune.tracer.values.symbols import Division, Loop, Retrace, Symbol, bounds

nl = legacy.language
X = uniform(8, 12)
LOG = []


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


class Tally:
    calls = 0


def counter_on_a_class(x, total, loop):
    Tally.calls = 0
    for _ in loop(4):
        Tally.calls += 1
        total += x[:, Tally.calls]


def counter_in_an_array(x, total, loop):
    counts = np.zeros(2, int)
    for _ in loop(4):
        counts += 1
        total += x[:, int(counts[1])]


def counter_in_a_closure(x, total, loop):
    def column():
        return at

    at = 0
    for i in loop(4):
        total += x[:, column()]
        at = i + 2


def counter_in_a_default(x, total, loop):
    def column(calls=[]):  # noqa: B006
        calls.append(None)
        return len(calls)

    for _ in loop(4):
        total += x[:, column()]


def counter_behind_a_branch(x, total, loop):
    resets, column = False, 0
    for _ in loop(4):
        if resets:
            column = 0
        total += x[:, column]
        column = 5


def counter_that_starts_late(x, total, loop):
    calls = [0]
    for outer in range(4):
        for _ in loop(3):
            calls[0] += outer == 3
            total += x[:, calls[0]]


def counter_in_a_wrapper(x, total, loop):
    calls = []

    @functools.wraps(nl.exp)
    def count():
        calls.append(None)
        return len(calls)

    for _ in loop(4):
        total += x[:, count()]


def random_numbers(x, total, loop):
    random.seed(1)
    for _ in loop(4):
        total += x[:, random.randrange(12)]


def loop_in_a_generator(x, total, loop):
    def columns():
        for i in loop(4):
            yield x[:, i]

    for weight, column in enumerate(columns()):
        total += column * weight


def index_as_text(x, total, loop):
    weights = {"1": 2.0, "03": 5.0}
    for i in loop(4):
        total += x[:, i] * weights.get(str(i), 1.0) * weights.get(f"{i:02}", 1.0)


def type_of_the_index(x, total, loop):
    for i in loop(4):
        total += x[:, i] * (2.0 if type(i) is int else 3.0)


def type_of_the_index_after_loop(x, total, loop):
    for i in loop(4):
        total += x[:, i]
    total += x[:, 0] * (2.0 if isinstance(i, int) else 3.0)


def caught_error(x, total, loop):
    for i in loop(4):
        try:
            weight = i.bit_length()
        except:  # noqa: E722
            weight = 9
        total += x[:, i] * weight


def early_return(x, total, loop):
    for i in loop(4):
        total += x[:, i]
        if len(x):
            return


BODIES = [
    counter_on_a_class,
    counter_in_an_array,
    counter_in_a_closure,
    counter_in_a_default,
    counter_behind_a_branch,
    counter_that_starts_late,
    counter_in_a_wrapper,
    random_numbers,
    loop_in_a_generator,
    index_as_text,
    type_of_the_index,
    type_of_the_index_after_loop,
    caught_error,
    early_return,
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


def row_kernel(weight):
    """Its exponential leaves the loop, if that stays a loop."""

    @legacy.jit
    def kernel(x):
        result = nl.ndarray(x.shape, x.dtype, nl.shared_hbm)
        for i in nl.affine_range(12):
            nl.store(result[:, i], nl.exp(nl.load(x[:, 0])) * nl.load(x[:, i]) * weight(i))
        return result

    return kernel


@pytest.mark.parametrize(
    "weight",
    [
        lambda i: len([f"tile{i}"]),
        lambda i: int(isinstance(X, np.ndarray)),
        lambda i: LOG.append(i) or 1,
    ],
    ids=["name", "unknown call", "log"],
)
def test_a_loop_without_a_proof_stays_a_loop_if_running_it_gives_the_same(weight):
    assert_allclose(compute(row_kernel(weight), X), np.exp(X[:, :1]) * X, rtol=1e-5)
    assert opcodes(row_kernel(weight), X)["Activation"] == 1


def test_only_the_loop_that_differs_is_unrolled():
    @legacy.jit
    def kernel(x):
        total, counts = nl.zeros((8, 1), nl.float32), itertools.count()
        for i in nl.affine_range(3):
            total += nl.load(x[:, next(counts)]) * nl.load(x[:, i])
        for i in nl.affine_range(5):
            total += nl.exp(nl.load(x[:, 0])) * nl.load(x[:, i], name=f"column{i}")
        nl.store(x[:, 0], total)

    assert opcodes(kernel, X)["Activation"] == 1


def drawing(source):
    """With a loop that is tried and given up, so that the kernel's Python runs again."""

    @legacy.jit
    def kernel(x):
        first = source()
        result = nl.ndarray(x.shape, x.dtype, nl.shared_hbm)
        for i in nl.affine_range(12):
            nl.store(result[:, i], nl.load(x[:, i]) * (first + i))
        return result

    return kernel


def an_iterator():
    numbers = iter([3, 8])
    return lambda: next(numbers)


def state_of_every_kind():
    class Slotted:
        __slots__ = ("count",)
        total = 0

    slotted, array, queue = Slotted(), np.zeros(1), collections.deque([1, 2])
    slotted.count, space = 0, types.SimpleNamespace(count=0)
    generators = random.Random(0), np.random.default_rng(0)

    def draw():
        slotted.count, Slotted.total = slotted.count + 1, Slotted.total + 1
        array[0], space.count = array[0] + 1, space.count + 1
        counts = slotted.count + Slotted.total + array[0] + space.count + queue.popleft()
        return counts + sum(generator.random() for generator in generators)

    return draw


@pytest.mark.parametrize("make", [state_of_every_kind, an_iterator])
def test_state_from_outside_the_kernel_moves_as_in_one_run(make):
    assert_allclose(compute(drawing(make()), X), X * (make()() + np.arange(12)), rtol=1e-5)


def test_a_return_that_ends_a_body_is_refused():
    @legacy.jit
    def kernel(x):
        for i in nl.sequential_range(4):
            nl.store(x[:, i], 0.0)
            return x

    with pytest.raises(Error, match="move the `return` after the loop"):
        compute(kernel, X)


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

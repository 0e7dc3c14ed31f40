"""Restrictions mean what they would mean to Python."""

import ctypes
import itertools
import json
import random

import pytest

pytestmark = pytest.mark.unsanitized

PARAMS = {"A": [1, 2, 3, -4], "B": [2, 0.5, 8], "ORDER": ["mn", "nm"]}


class Candidate(ctypes.Structure):
    _fields_ = (
        ("number", ctypes.c_uint64),
        ("count", ctypes.c_size_t),
        ("values", ctypes.POINTER(ctypes.c_char_p)),
    )


@pytest.fixture(scope="module")
def allowed(build):
    """Lists a space through ask and tell, which needs no child for each row."""
    library = ctypes.CDLL(str(build / "libtrntune.so"))
    library.trn_search_new.restype = ctypes.c_void_p

    def rows(restriction):
        space = json.dumps({"params": PARAMS, "restrictions": [restriction]}).encode()
        search = ctypes.c_void_p(library.trn_search_new(space, None, None))
        assert search, restriction
        found, candidate = [], Candidate()
        while library.trn_search_ask(search, ctypes.byref(candidate), None) == 0:
            found.append(tuple(candidate.values[i].decode() for i in range(candidate.count)))
            number = ctypes.c_uint64(candidate.number)
            library.trn_search_tell(search, number, ctypes.c_double(1), None)
        library.trn_search_free(search)
        return sorted(found)

    return rows


def number(chance, depth):
    if depth == 0:
        return chance.choice(["A", "B", "A", "3", "2.5", "-1", "True"])
    a, b = number(chance, depth - 1), number(chance, chance.randrange(depth))
    divisor = chance.choice(["A", "B", "2"])
    return chance.choice(
        [f"{a} {sign} {b}" for sign in "+-*"]
        + [f"{a} {sign} {divisor}" for sign in ["/", "//", "%"]]
        + [f"({a})", f"-{a}", f"({a}) ** 2", f"-A ** 2 + {b}", f"min({a}, {b})", f"abs({a})"]
    )


def condition(chance, depth):
    if depth > 0:
        a, b = condition(chance, depth - 1), condition(chance, chance.randrange(depth))
        return chance.choice([f"{a} and {b}", f"{a} or {b}", f"not {a}", f"({a})"])
    a, b, c = (number(chance, chance.randrange(3)) for _ in range(3))
    signs = chance.choices(["<", "<=", ">", ">=", "==", "!="], k=2)
    return chance.choice(
        [
            f"{a} {signs[0]} {b}",
            f"{a} {signs[0]} {b} {signs[1]} {c}",
            f"{a} in [{b}, {c}]",
            f"{a} not in (1, {b},)",
            "ORDER == 'nm'",
            'ORDER in ["mn"]',
        ]
    )


def test_random_restrictions_allow_the_rows_that_python_allows(allowed):
    chance = random.Random(0)
    rows = [dict(zip(PARAMS, row, strict=True)) for row in itertools.product(*PARAMS.values())]
    for _ in range(300):
        text = condition(chance, chance.randrange(3))
        if not eval(text, {}, rows[0]):  # the baseline must be allowed
            text = f"not ({text})"
        expected = sorted(tuple(map(str, row.values())) for row in rows if eval(text, {}, row))
        assert allowed(text) == expected, text


@pytest.mark.parametrize("search", ["exhaustive", "random", "mcts", "guided"])
def test_the_few_designs_of_a_vast_space_are_all_found(trntune, search):
    """Of 9 ** 40 designs 41 are allowed, which only bounds on the open parameters can show."""
    names = [f"P{index}" for index in range(40)]
    space = {
        "params": {name: list(range(1, 10)) for name in names},
        "restrictions": [f"{' * '.join(names)} <= 2"],
        "value": "stdout",
    }
    (trntune.folder / "space.json").write_text(json.dumps(space))
    flags = ["--space", "space.json", "-o", "out", "--search", search, "--max-evals", 50]
    result = trntune.json("tune", *flags, "--", "expr", 10, "-", "{P1}")
    assert (result["evaluations"], result["best"]) == (41, 8)

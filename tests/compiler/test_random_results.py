"""Seeded graphs whose many results have much in common, so that their parts are merged."""

import random

import pytest
from compiler.designs import check_designs
from graphs.commands import TARGETS, THOROUGH, Case
from graphs.small_graphs import hlo

SIZES = {"b": [2, 3], "i": [130, 270], "j": [70, 200], "k": [9, 140]}


class Graph:
    """Each value has a word of dimension letters, as in einsum."""

    def __init__(self, seed):
        self.random = random.Random(seed)
        self.size = {letter: self.random.choice(sizes) for letter, sizes in SIZES.items()}
        self.words = {"x": "bij", "y": "bik", "z": "jk"}
        self.parameters = " ".join(f"{x}: {self.shape(w)}" for x, w in self.words.items())
        self.lines = []
        steps = [self.combine, self.combine, self.reduce, self.dot, self.transpose, self.squash]
        made = [self.random.choice(steps)(self.pick()) for _ in range(12)]
        results = self.random.sample(made, 6)
        shapes = ", ".join(self.shape(self.words[x]) for x in results)
        self.text = hlo(
            self.parameters, *self.lines, f"all = ({shapes}) tuple({', '.join(results)})"
        )

    def shape(self, word):
        return f"f32[{','.join(str(self.size[letter]) for letter in word)}]"

    def pick(self):
        return self.random.choice([x for x, word in self.words.items() if len(word) > 1][-5:])

    def add(self, word, operation):
        name = f"v{len(self.lines)}"
        self.lines.append(f"{name} = {self.shape(word)} {operation}")
        self.words[name] = word
        return name

    def places(self, x, letters):
        return "{" + ",".join(str(self.words[x].index(letter)) for letter in letters) + "}"

    def squash(self, x):
        return self.add(self.words[x], f"tanh({x})")

    def transpose(self, x):
        word = "".join(self.random.sample(self.words[x], len(self.words[x])))
        return self.add(word, f"transpose({x}), dimensions={self.places(x, word)}")

    def combine(self, x):
        word = self.words[x]
        y = self.random.choice([y for y, w in self.words.items() if set(w) <= set(word)])
        inner = "".join(letter for letter in word if letter in self.words[y])
        y = self.add(inner, f"transpose({y}), dimensions={self.places(y, inner)}") if inner else y
        y = self.add(word, f"broadcast({y}), dimensions={self.places(x, inner)}")
        return self.add(word, f"{self.random.choice(['add', 'multiply'])}({x}, {y})")

    def reduce(self, x):
        word = self.words[x]
        gone = sorted(self.random.sample(word, self.random.randint(1, len(word))), key=word.index)
        start, combiner = self.random.choice([("zero", "add"), ("lowest", "max")])
        square = self.add(word, f"multiply({x}, {x})")
        return self.add(
            "".join(letter for letter in word if letter not in gone),
            f"reduce({square}, {start}), dimensions={self.places(x, gone)}, to_apply={combiner}",
        )

    def dot(self, x):
        y = self.random.choice("xyz")
        left, right = self.words[x], self.words[y]
        batch = "b" if "b" in left and "b" in right else ""
        summed = [letter for letter in left if letter in right and letter != batch]
        word = batch + "".join(c for c in left + right if c != batch and c not in summed)
        if not summed or len(word) > 3 or len(set(word) - {"b"}) > 2:
            return self.squash(x)
        dims = ", ".join(
            f"{side}_batch_dims={self.places(v, batch)}, "
            f"{side}_contracting_dims={self.places(v, summed)}"
            for side, v in (("lhs", x), ("rhs", y))
        )
        small = self.squash(x)
        return self.add(word, f"dot({small}, {y}), {dims}")


@pytest.mark.parametrize("seed", range(6 * max(THOROUGH, 1)))
def test_baseline_and_random_designs(trntune, tmp_path, seed):
    case = Case.of_text(tmp_path, Graph(seed).text)
    case.tolerance = 1e-3  # one result may be a tanh of another's long sums
    check_designs(trntune, case, TARGETS[seed % 3], 3)

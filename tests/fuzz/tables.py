"""Random programs over dicts, sets, deques, text and None, whose kernels must agree with Python.

PYTHONPATH=tests python -m fuzz.tables FIRST COUNT
"""

from __future__ import annotations

import random
import re
import sys
import warnings

import numpy as np

import srcdiff
from fuzz.compare import loaded

START = """
import math
from collections import defaultdict, deque
from enum import Enum

class Mode(Enum):
    LOW = 0.5
    HIGH = 1.5

SIZES = {"a": 1, "bb": 2, "cab": 5, "dd": 3}
NEXT = {"a": ["bb", "dd"], "bb": ["a"], "cab": [], "dd": ["cab", "a", "dd"]}
PAIRS = [("a", 0.5), ("dd", 1.5), ("bb", -1.0), ("a", 2.0), ("cab", 0.1)]

def root(value):
    return math.sqrt(value) if value > 0.01 else None

def f(x, words):
    s, n, w, mode, o = x[0], 1, words[0], Mode.LOW, None
    by_word, by_number, by_pair, counts = {}, defaultdict(float), {}, {"a": 1}
    seen, names, line = set(), ["a"], deque([0.5], maxlen=3)
"""
END = """
    s += sum(k * v for k, v in enumerate(by_word.values())) + len(by_pair) * len(names) * s
    return s + sum(len(k) * v for k, v in counts.items()) * x[1] + line[0] * n
"""
CHOICES = {
    "S": "s | x[N % 5] | math.sin(S) | 0.5 * S * x[1] | by_word.get(W, 0.25) | by_number[N % 4]"
    " | by_pair.get((N % 2, W), S) | line[-1] | line[0] | mode.value * S | (o or 0.5)"
    " | (S if B else S) | (0.1 if o is None else o) | N * 0.1",
    "N": "n | 2 | len(W) | SIZES.get(W, 0) | counts.get(W, 0) | len(seen) | len(line)"
    " | len(by_word) | (N + N) % 7 | len(names)",
    "W": 'w | "a" | words[N % len(words)] | names[-1] | W[:1] | f"k{n % 2}" | (W if B else "bb")'
    " | W.upper().lower()",
    "B": 'W in by_word | W == W | W != "a" | W.startswith("c") | N in by_number | W in seen'
    ' | mode is Mode.LOW | mode == Mode.HIGH | S > 0.123 | o is not None | W in ("a", "dd")'
    " | W not in SIZES | N % 2 == 0",
}
SIMPLE = """s = math.tanh(S + s) | s += 0.1 * S | n = N | w = W | by_word[W] = S | o = root(S)
 | by_number[N % 4] += S | by_pair[N % 2, W] = S | counts[W] = N | seen.add(W) | names.append(W)
 | line.append(S) | line[0] = S | mode = Mode.HIGH if B else Mode.LOW | names[0] = W | o = None
 | by_word = {k: 0.5 * v for k, v in by_word.items()} | s += 0.1 * sum(by_number.values())
 | s += 0.1 * sum(len(k) * v for (_, k), v in by_pair.items()) | s += 0.1 * sum(line)"""
COMPOUND = """if B: | if B: | for w in words: | for n in range(3):
 | for w in NEXT.get(W, NEXT["a"]):
 | for w, n in SIZES.items(): | for n, (w, _) in enumerate(PAIRS): | for w in list(by_word):"""


def pick(rng: random.Random, options: str, depth: int = 0) -> str:
    every = [each.strip() for each in options.split("|")]
    # Past some depth, only what ends an expression soon.
    chosen = rng.choice(
        every if depth < 3 else every[:1] + [x for x in every if x.islower()] or every
    )
    return re.sub(r"\b[SNWB]\b", lambda m: f"({pick(rng, CHOICES[m[0]], depth + 1)})", chosen)


def block(rng: random.Random, depth: int, count: int) -> list[str]:
    lines = []
    for _ in range(count):
        if depth < 4 and rng.random() < 0.3:
            lines += ["    " * depth + pick(rng, COMPOUND), *block(rng, depth + 1, 2)]
        else:
            lines.append("    " * depth + pick(rng, SIMPLE))
    return lines


def program(seed: int) -> str:
    rng = random.Random(seed)
    lines = ["    for w in words:", *block(rng, 2, 5), *block(rng, 1, 2)]
    return START + "\n".join(lines) + END


def check(seed: int) -> bool:
    """Whether no loop was left to Python."""
    rng = np.random.default_rng(seed)
    with loaded(program(seed)) as module, warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        native = srcdiff.value_and_grad(module.f, jit=True, engine="source")
        for _ in range(2):
            args = rng.uniform(-1, 1, 5), rng.choice(list(module.SIZES), 20).tolist()
            value, slope = native(*args)
            np.testing.assert_allclose(value, module.f(*args), rtol=1e-9)
            np.testing.assert_allclose(slope, srcdiff.grad(module.f)(*args), 1e-8, 1e-12)
    faults = [str(each.message) for each in caught if "fault" in str(each.message)]
    assert not faults, faults
    return not caught


if __name__ == "__main__":
    first, count = map(int, sys.argv[1:])
    for seed in range(first, first + count):
        try:
            print(seed, "compiled" if check(seed) else "partly in Python", flush=True)
        except Exception as error:
            print(seed, "FAULT", repr(error)[:300], flush=True)

"""Text, enums, dicts, sets and deques in kernels."""

import logging
import math
from bisect import bisect_left, bisect_right
from collections import Counter, defaultdict, deque
from enum import Enum

import numpy as np
import pytest
from fuzz import tables

import srcdiff
from support.jit import assert_agrees

pytestmark = pytest.mark.slow

X = np.array([0.3, -1.2, 2.0, 0.5, 0.7, -0.1, 1.4])
WORDS = ["the", "cat", "saw", "the", "other", "cat", "by", "the", "mat"] * 3
LINKS = {"a": ["b", "c"], "b": ["c"], "c": ["a", "d"], "d": []}
log = logging.getLogger(__name__)


class Phase(Enum):
    SOLID = 0.5
    LIQUID = 2.0


def totals_by_word(x, words):
    totals = {}
    for k, word in enumerate(words):
        totals[word] = totals.get(word, 1.0) * math.cos(x[k % len(x)]) + len(word)
    return sum(place * total**2 for place, total in enumerate(totals.values(), 2))


def by_initial(x, words):
    groups = defaultdict(float)
    for k, word in enumerate(words):
        if word != "the" and not word.endswith("y"):
            groups[word[0].upper()] += x[k % 7] ** 2
    return sum(ord(letter) * math.sin(total) for letter, total in groups.items())


def keyed_by_pairs(x, words):
    cells = {}
    for step in range(300):
        key = step * step % 17 - 8, words[step % 5]
        cells[key] = 0.5 * cells[key] + x[step % 7] if key in cells else x[0] * x[1]
    return sum(row * len(word) * value for (row, word), value in cells.items()) / len(cells)


def made_up_keys(x, words):
    store = {}
    for k in range(len(x)):
        store[f"x{k % 3}"] = x[k] * store.get(f"x{(k + 1) % 3}", 1.0)
    return store["x0"] + store["x2"] ** 2


def a_dict_each_trip(x, words):
    shares = dict.fromkeys(LINKS, 0.25)
    for step in range(6):
        following = dict.fromkeys(shares, 0.1 * x[step])
        for page, share in shares.items():
            for other in LINKS[page]:
                following[other] += math.tanh(share) / len(LINKS[page])
        shares = following
    return shares["a"] * shares["d"]


def edits_while_iterating(x, words):
    levels = dict.fromkeys(words, 1.0)
    for each in x:
        for word in levels:
            levels[word] *= each + len(word)
    return levels["cat"] + levels["other"]


def dict_of_arrays(x, words):
    states = {}
    for word in words:
        states[word] = np.sin(states[word] + x) if word in states else len(word) * x
    return np.sum(states["the"] * states["mat"])


def breadth_first(x, words):
    seen, queue, total = {"a"}, deque([("a")]), 0.0
    while queue:
        page = queue.popleft()
        total = total * 0.9 + x[len(seen)] ** 2
        for other in LINKS[page]:
            if other not in seen:
                seen.add(other)
                queue.append(other)
    return total


def delay_line(x, words):
    line, y = deque([0.0] * 4, maxlen=len(x) - 2), 0.1
    for step in range(90):
        y = math.sin(line[0] + x[step % 7]) + 0.2 * line[-2] + 0.01 * sum(line)
        line.append(y)
        if step % 11 == 0:
            line[1] = line.pop() * y
    return y * len(line)


def changes_phase(x, words):
    phase, heat = Phase.SOLID, 0.0
    for step in range(40):
        heat += phase.value * x[step % 7]
        if phase is Phase.SOLID and heat > 2:
            phase = Phase.LIQUID
        elif phase == Phase.LIQUID and heat > 9:
            phase, heat = Phase.SOLID, 0.1 * heat
    return heat


def last_word(x, words):
    history, last, total = [], None, 0.0
    for k, word in enumerate(words):
        if last is None or word != last:
            history.append(word)
            total += x[k % 7] * total + x[0]
        last = word
    return total * sum(len(word) for word in history[1:])


def memoised(x, words):
    known = {}

    def paths(row, column):
        if (row, column) not in known:
            edge = row == 0 or column == 0
            value = x[row + column] if edge else paths(row - 1, column) * paths(row, column - 1)
            known[row, column] = math.sin(value) + 0.5
        return known[row, column]

    return paths(4, 5)


def bisects(x, words):
    times, total = [0.0], 0.0
    for each in x:
        times.append(times[-1] + each * each)
    for when in (0.0, 0.5, 3.0):
        total += times[bisect_left(times, when)] * times[bisect_right(times, when)]
    return total


def newest_first(x, words):
    recent, everything, y = deque(maxlen=4), deque(), x[0]
    for step in range(90):
        recent.appendleft(y * x[step % 7])
        everything.appendleft(y)
        y = math.sin(sum(k * each for k, each in enumerate(recent, 1))) + 0.1 * recent[-1]
        if step % 13 == 5:
            y += everything.popleft() * everything.pop()
    return y + everything[3] * len(everything)


def counts_pairs(x, words):
    weights = Counter()
    for k in range(1, len(words)):
        weights[words[k - 1], words[k]] += x[k % 7] ** 2
    return sum(math.log(weight) for weight in weights.values()) + weights["no", "such"]


PROGRAMS = [
    *(totals_by_word, by_initial, keyed_by_pairs, made_up_keys, a_dict_each_trip),
    *(edits_while_iterating, dict_of_arrays, breadth_first, delay_line, changes_phase),
    *(last_word, memoised, bisects, newest_first, counts_pairs),
]


@pytest.mark.parametrize("f", PROGRAMS)
def test_no_trip_calls_python(f):
    native, plain = srcdiff.value_and_grad(f, jit=True), srcdiff.value_and_grad(f)
    for args in ((X, WORDS), (0.7 * X[::-1], [*WORDS[::-1], "ünï"])):
        for pair in zip(native(*args), plain(*args), strict=True):
            np.testing.assert_allclose(*pair, rtol=1e-11)
    assert "def kernel" in srcdiff.source(native, X, WORDS)
    assert "Runs as Python" not in srcdiff.explain(native, X, WORDS)


@pytest.mark.filterwarnings("ignore::srcdiff.JitFallbackWarning")
@pytest.mark.parametrize("f", PROGRAMS)
def test_pullbacks_and_tangents(f):
    assert_agrees(f, (X, WORDS))
    slope = srcdiff.tangent(f, jit=True)(X, WORDS, np.ones(7))
    np.testing.assert_allclose(slope, srcdiff.grad(f)(X, WORDS).sum(), rtol=1e-10)


def looks_up(x, words):
    known = {}
    for k, word in enumerate(WORDS):
        known[word] = x[k % 7] ** 2
    return sum(known[word] for word in words)


def grows_while_iterating(x, words):
    known = {}
    for k, word in enumerate(words):
        known[word] = x[k % 7]
    for word in known:
        known[word[:3]] = known[word] ** 2
    return known["the"]


def drains(x, words):
    queue = deque()
    for each in x:
        queue.append(each * each)
    return sum(queue.popleft() for _ in words)


@pytest.mark.parametrize(
    ("f", "error", "message"),
    [
        (looks_up, KeyError, "'otter'"),
        (grows_while_iterating, RuntimeError, "changed size"),
        (drains, IndexError, "empty deque"),
    ],
)
def test_errors_are_pythons(f, error, message):
    df = srcdiff.grad(f, jit=True)
    np.testing.assert_allclose(df(X, ["the", "cat"]), srcdiff.grad(f)(X, ["the", "cat"]))
    with pytest.raises(error, match=message):
        df(X, [*WORDS, "otter"])


def rewrites_the_table(x, table, words):
    total = 0.0
    for k in range(12):
        total += np.sum(np.sin(x * table[words[k % 3]] + total))
        table[words[k % 2]] += 1
    return total


@pytest.mark.filterwarnings("ignore::srcdiff.JitFallbackWarning")
def test_a_table_that_changes_is_asked_each_time():
    found, wanted = (
        srcdiff.grad(rewrites_the_table, jit=jit)(X, dict.fromkeys(WORDS, 1), WORDS)
        for jit in (True, False)
    )
    np.testing.assert_allclose(found, wanted, rtol=1e-11)


def shuffles(x, words, seed):
    rng, order, total = np.random.default_rng(seed), [], 0.0
    for word in words:
        order.append(word)
    for k in range(7):
        rng.shuffle(order)
        total += np.sum(np.sin(x * len(order[k]) + k))
    return total


def hands_out_lists(x, out):
    total = 0.0
    for k in range(3):
        out.append([])
        total += np.sum(np.sin(x + k))
    return total, out


@pytest.mark.filterwarnings("ignore::srcdiff.JitFallbackWarning")
def test_what_python_edits_or_keeps_is_neither_copied_nor_shared():
    found, wanted = (srcdiff.grad(shuffles, jit=jit)(X, WORDS, 1) for jit in (True, False))
    np.testing.assert_allclose(found, wanted, rtol=1e-11)
    _, lists = srcdiff.grad(hands_out_lists, has_aux=True, jit=True)(X, [])
    assert len(set(map(id, lists))) == 3


def test_a_table_may_change_between_calls():
    df = srcdiff.grad(a_dict_each_trip, jit=True)
    before = df(X, WORDS)
    LINKS["d"].append("a")
    try:
        after = df(X, WORDS)
        np.testing.assert_allclose(after, srcdiff.grad(a_dict_each_trip)(X, WORDS))
    finally:
        LINKS["d"].pop()
    assert not np.allclose(before, after)


def reports(x, words):
    totals = {}
    for k, word in enumerate(words):
        totals[word] = totals.get(word, 0.0) + x[k]
        if k == 3:
            log.warning("so far %s after %s", totals, word)
    if totals["the"] > 1:
        raise ValueError(totals)
    return totals["the"] ** 2


def test_logs_and_errors_show_the_numbers(caplog):
    df = srcdiff.grad(reports, jit=True)
    np.testing.assert_allclose(df(X, WORDS[:5])[:4], [1.6, 0, 0, 1.6])
    assert "def kernel" in srcdiff.source(df, X, WORDS[:5])
    (shown, word) = caplog.records[0].args
    assert (shown, word) == ({"the": 0.8, "cat": -1.2, "saw": 2.0}, "the")
    with pytest.raises(ValueError, match="cat") as caught:
        df(2 * X, WORDS[:5])
    assert list(caught.value.args[0].items())[:2] == [("the", 1.6), ("cat", -2.4)]


def returns_its_dict(x, words):
    counts, total = {}, 0.0
    for k, word in enumerate(words):
        counts[word] = counts.get(word, 0) + 1
        total += np.sum(np.sin(counts[word] * x + k))
    return total, (counts, word)


@pytest.mark.filterwarnings("ignore::srcdiff.JitFallbackWarning")
def test_a_dict_that_is_returned():
    _, extra = srcdiff.grad(returns_its_dict, has_aux=True, jit=True)(X, WORDS)
    assert extra == returns_its_dict(X, WORDS)[1]


def ragged(x, rows):
    return sum(np.sum(np.cos(np.asarray(row) * x[len(row)])) for row in rows if row)


def test_a_few_ragged_rows_are_not_unrolled():
    rows = [[0.5, 1.0], [], [2.0], [1.0, 3.0, 4.0], [0.1]]
    df = srcdiff.grad(ragged, jit=True)
    np.testing.assert_allclose(df(X, rows), srcdiff.grad(ragged)(X, rows))
    assert srcdiff.source(df, X, rows).count("np.asarray(") <= 2


def meshes(x, mask):
    table = np.outer(x, x)
    block = table[np.ix_(mask, [0, 2])]
    np.subtract.at(table, ([1, 1], 0), block[0])
    pieces = np.vstack([np.hstack([mask, mask]), np.ones(14)]), np.column_stack([mask, ~mask])
    flags = np.allclose(x, x + 1e-12), np.allclose(x, 0)
    total = np.logaddexp.reduce(table, axis=1) @ pieces[1] + pieces[0].sum()
    return np.sum(total) * (1 + flags[0] + 2 * flags[1])


def test_meshes_stacks_and_sums_of_logarithms():
    assert_agrees(meshes, (X, X > 0.4))
    assert "in_python" not in srcdiff.source(srcdiff.grad(meshes, jit=True), X, X > 0.4)


@pytest.mark.parametrize("seed", range(8))
def test_random_programs(seed):
    tables.check(seed)

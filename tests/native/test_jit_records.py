"""Loops over a list of records that are not differentiated."""

import math
from dataclasses import dataclass
from types import SimpleNamespace

import numpy as np
import pytest

import srcdiff
from support.jit import assert_same

pytestmark = pytest.mark.slow

X = np.array([0.3, -0.5, 0.7])


def table(count=40):
    rows = [
        {"dose": 0.1 * k, "age": None if k % 5 == 0 else 1 / k, "arm": "ab"[k % 3 == 0], "k": k % 3}
        for k in range(count)
    ]
    for row in rows[::4]:
        row["extra"] = row["dose"] + 1
    for row in rows:
        row["site"] = {"offset": 0.01 * row["k"]}
    return rows


def assert_agrees(f, *calls):
    native = srcdiff.value_and_grad(f, jit=True)
    for args in calls:
        assert_same(native(*args), srcdiff.value_and_grad(f)(*args))
    return native


def with_gaps(x, rows):
    total = 0.0
    for row in rows:
        score = x[row["k"]] * row["dose"] + row["site"]["offset"]
        if row["age"] is not None:
            score += x[2] * row["age"]
        total += math.tanh(score) * (2 if row["arm"] == "a" else x[0])
    return total


def where_present(x, rows):
    total = 1.0
    for k, row in enumerate(rows):
        if k % 4 == 0:
            total = math.sin(total) + x[0] * row["extra"]
    return total


def with_the_last(x, rows):
    total = 0.0
    for k in range(2, len(rows) - 3):
        total = math.cos(total) + rows[k]["dose"] * rows[k - 1]["dose"] * x[k % 3]
    return total


@pytest.mark.parametrize("f", [with_gaps, where_present, with_the_last])
def test_fields_are_fetched_as_columns(f):
    df = assert_agrees(f, (X, table()), (2 * X, table(57)))
    assert "field_columns" in srcdiff.source(df, X, table())
    assert "Runs as Python" not in srcdiff.explain(df, X, table())


def test_a_missing_field_raises_only_where_it_is_read():
    df, rows = srcdiff.grad(where_present, jit=True), table()
    assert "extra" not in rows[1]
    np.testing.assert_allclose(df(X, rows), srcdiff.grad(where_present)(X, rows))
    del rows[8]["extra"]
    with pytest.raises(KeyError, match="extra"):
        df(X, rows)


def edits_the_next(x, rows):
    total = 0.0
    for k, row in enumerate(rows):
        total += np.sum(np.sin(x * row["dose"] + total))
        rows[(k + 1) % len(rows)]["dose"] += 1.0
    return total


@pytest.mark.filterwarnings("ignore::srcdiff.JitFallbackWarning")
def test_a_field_that_the_loop_edits_is_read_on_its_trip():
    found, wanted = (srcdiff.grad(edits_the_next, jit=jit)(X, table()) for jit in (True, False))
    np.testing.assert_allclose(found, wanted, rtol=1e-11)


def by_attribute(x, rows):
    total = 0.0
    for row in rows:
        total = math.sin(total) + x[0] * row.dose + (x[1] if row.age is None else x[2] * row.age)
    return total


@pytest.mark.filterwarnings("ignore::srcdiff.JitFallbackWarning")
def test_attributes_that_may_be_none():
    assert_agrees(by_attribute, (X, [SimpleNamespace(**row) for row in table()]))


def filters(x, readings):
    level, total = x[0], 0.0
    for seen in readings:
        if seen is not None:
            total += (seen - level) ** 2
            level += x[1] * (seen - level)
        level *= x[2]
    return total


def test_a_list_with_gaps():
    readings = [row["age"] for row in table()]
    df = assert_agrees(filters, (X, readings))
    assert "Runs as Python" not in srcdiff.explain(df, X, readings)


@dataclass
class Censored:
    limit: float | None
    arm: str


@dataclass
class Exact:
    time: float


@dataclass
class Lost:
    limit: str
    arm: int


def survival(x, subjects):
    total = 0.0
    for subject in subjects:
        if isinstance(subject, Censored):
            rate = x[0] if subject.arm == "a" else x[2]
            total += rate if subject.limit is None else math.exp(-rate * subject.limit)
        elif isinstance(subject, Exact):
            total += x[1] * subject.time * math.cos(total)
        else:
            total += x[subject.arm] * len(subject.limit)
    return total


def subjects(kinds):
    makers = (
        lambda k: Censored(None if k % 4 == 0 else 0.1 * k, "ab"[k % 5 == 0]),
        lambda k: Exact(0.2 * k),
        lambda k: Lost("moved away"[: k % 7], k % 3),
    )
    return [makers[k % kinds](k) for k in range(60)]


@pytest.mark.parametrize("kinds", [1, 2])
def test_objects_with_optional_fields(kinds):
    df = assert_agrees(survival, (X, subjects(kinds)), (-X, subjects(kinds)[::-1]))
    assert "Runs as Python" not in srcdiff.explain(df, X, subjects(kinds))


@pytest.mark.filterwarnings("ignore::srcdiff.JitFallbackWarning")
def test_a_field_that_classes_use_differently():
    assert_agrees(survival, (X, subjects(3)))


def number_or_text(x, rows):
    total = 0.0
    for row in rows:
        is_number = row["kind"] == "number"
        total = math.sin(total) + (x[0] * row["value"] if is_number else x[1] * len(row["value"]))
    return total


def test_a_field_that_is_a_number_or_text():
    rows = [{"kind": "number", "value": 0.1 * k} for k in range(40)]
    rows[::3] = [{"kind": "text", "value": "abc"[: k % 4]} for k in range(14)]
    df = srcdiff.grad(number_or_text)
    assert srcdiff.check_grad(number_or_text, X, rows)
    assert "bind(" not in srcdiff.source(df, X, rows)
    assert_agrees(number_or_text, (X, rows))
    rows[3]["kind"] = "number"
    with pytest.raises(TypeError):
        df(X, rows)


def from_text(x, rows):
    total = 0.0
    for dose, group, seen in rows:
        total += (math.tanh(x[int(group)] * float(dose)) - (float(seen) if seen else 0.0)) ** 2
    return total


def test_numbers_that_are_still_text():
    rows = [(str(0.1 * k), str(k % 3), "" if k % 5 == 0 else str(1 / k)) for k in range(40)]
    df = assert_agrees(from_text, (X, rows))
    assert "field_columns" in srcdiff.source(df, X, rows)
    with pytest.raises(ValueError, match="n/a"):
        df(X, [*rows, ("0.5", "1", "n/a")])
    with pytest.raises(ValueError, match="two"):
        df(X, [*rows, ("0.5", "two", "")])


def by_shape(x, events):
    level = 0.0
    for event in events:
        match event:
            case {"amount": amount}:
                level += amount / x[0]
            case {"hours": hours}:
                level *= math.exp(x[1] * hours)
    return level


def test_records_with_different_keys():
    events = [{"hours": k % 4} if k % 3 else {"amount": 0.1 * k} for k in range(40)]
    df = assert_agrees(by_shape, (X, events), (X, events[::-1]))
    assert "Runs as Python" not in srcdiff.explain(df, X, events)


def response(x, dose, age=1.0, **rest):
    return math.sin(x[0] * dose + x[1] * age) * (1 + len(rest))


def by_keywords(x, rows):
    return sum(response(x, **row) + x[2] * {**row, "dose": 2.0}["dose"] for row in rows)


@pytest.mark.filterwarnings("ignore::srcdiff.JitFallbackWarning")
def test_a_row_as_keywords():
    rows = [{"dose": 0.1 * k, "age": 1 / (k + 1), "id": k} for k in range(40)]
    uneven = [*rows, {"dose": 0.7}]
    assert_agrees(by_keywords, (X, rows), (X, uneven), (X, [{"dose": 0.1 * k} for k in range(40)]))
    assert "bind(" not in srcdiff.source(srcdiff.grad(by_keywords), X, rows)
    assert srcdiff.check_grad(by_keywords, X, rows, wrt=(0, 1))
    assert srcdiff.check_grad(by_keywords, X, uneven)
    module = {}
    exec(srcdiff.export(srcdiff.grad(by_keywords), X, rows), module)
    assert_same(module["grad_by_keywords"](X, rows), srcdiff.grad(by_keywords)(X, rows))
    with pytest.raises(TypeError):
        module["grad_by_keywords"](X, uneven)

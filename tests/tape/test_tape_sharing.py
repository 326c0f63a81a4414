"""What the tape shares with other code: functions that have rules, and the caller's arguments."""

import inspect
import weakref
from concurrent.futures import ThreadPoolExecutor
from types import FunctionType, SimpleNamespace

import cloudpickle
import numpy as np
import pytest

import srcdiff
from srcdiff import d

RULES = srcdiff.Registry()


def tripled(x):
    return 3 * x


@RULES.adjoint(tripled)
def sevenfold(y, x):
    d[x] = 7 * d[y]


def views_of(function):
    return function.__code__, inspect.getsource(function), inspect.signature(function)


def test_an_open_tape_leaves_a_ruled_function_as_others_see_it():
    before = views_of(tripled), views_of(srcdiff.nn.relu), views_of(srcdiff.stop_gradient)
    descriptor = vars(FunctionType)["__code__"]
    with srcdiff.Tape(rules=RULES) as tape, ThreadPoolExecutor(1) as pool:
        y = tripled(x := tape.watch(2.0))
        assert (
            tuple(pool.map(views_of, (tripled, srcdiff.nn.relu, srcdiff.stop_gradient))) == before
        )
        assert pool.submit(srcdiff.grad(tripled, engine="source"), 2.0).result() == 3.0
        assert cloudpickle.loads(cloudpickle.dumps(tripled.__code__)) == before[0][0]
    assert tape.gradient(y, x) == 7.0
    assert vars(FunctionType)["__code__"] is descriptor


def test_code_that_is_replaced_under_a_tape_keeps_its_rule_and_stays():
    rules, new = srcdiff.Registry(), (lambda x: 5 * x).__code__

    def scaled(x):
        return x

    rules.adjoint(scaled)(sevenfold)
    with srcdiff.Tape(rules=rules) as tape:
        scaled.__code__ = new
        y = scaled(x := tape.watch(2.0))
    assert (y, tape.gradient(y, x), scaled.__code__) == (10.0, 7.0, new)


@pytest.mark.slow
def test_numba_and_the_tape_share_a_function():
    numba = pytest.importorskip("numba")
    with srcdiff.Tape(rules=RULES):
        compiled = numba.njit(tripled)
        assert compiled(2.0) == 6.0
    assert srcdiff.grad(lambda x: compiled(x * x), engine="tape")(2.0) == 12.0


def test_an_object_that_answers_for_any_attribute_is_left_alone():
    class Anything:
        __slots__ = ()

        def __getattr__(self, name):
            return 2.0

    settings = Anything()
    assert srcdiff.grad(lambda x: x * settings.rate, engine="tape")(1.0) == 2.0


def shared_arguments():
    w, table, model = np.ones(2), {"k": 1.0}, SimpleNamespace(w=np.ones(2))

    def writes_the_other_name(x):
        w[:] = 2 * w
        return np.sum(x * x)

    def writes_the_argument(x):
        x *= 2
        return np.sum(x * w)

    def edits_a_dict(p):
        table["k"] += 1
        return p["k"] ** 2

    def replaces_an_attribute(m):
        m.w = 2 * m.w
        return np.sum(m.w * model.w)

    yield from [
        (writes_the_other_name, w),
        (writes_the_other_name, w[1:]),
        (writes_the_argument, w),
    ]
    yield from [(edits_a_dict, table), (replaces_an_attribute, model)]


@pytest.mark.parametrize(("f", "argument"), list(shared_arguments()))
def test_a_written_argument_that_has_another_name_is_refused(f, argument):
    with pytest.raises(srcdiff.UnsupportedError, match=r"(?s)sharing\.py.*is also a global"):
        srcdiff.grad(f, engine="tape")(argument)


def test_an_argument_may_have_another_name_if_the_two_agree():
    table = {"w": np.array([1.0, np.nan])}

    def f(p):
        table.update(p)
        return table["w"][0] ** 2

    assert srcdiff.grad(f, engine="tape")(table)["w"].tolist() == [2.0, 0.0]


def test_weak_proxies_within_reach_of_a_function_that_writes_its_argument():
    class Holder:
        pass

    holder, x = Holder(), np.array([1.0, 2.0])
    proxies = [weakref.proxy(Holder()), weakref.proxy(holder), weakref.proxy(Holder)]

    def f(x):
        x *= len(proxies)
        return np.sum(x**2)

    gradient = srcdiff.grad(f, engine="tape")
    assert gradient(x).tolist() == [18.0, 36.0]
    for owner in (holder, Holder):
        owner.other_name = x
        with pytest.raises(srcdiff.UnsupportedError, match="is also a global"):
            gradient(x)
        del owner.other_name

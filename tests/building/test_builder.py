"""The builder by itself, with no specialiser: build a function, print it and run it."""

import operator

import numpy as np

from srcdiff.backend import loader, printer
from srcdiff.building.builder import Builder
from srcdiff.ir import types as t, walk
from srcdiff.ir.nodes import NOTHING, Block, Branch, Const, Effect, Function, Loop
from srcdiff.ir.validate import validate

VECTOR, MATRIX = t.numeric_type(np.ones(2)), t.numeric_type(np.eye(2))
SCALAR = t.numeric_type(np.float64(0))


def built(builder, params, result):
    """The text of the function, and the function."""
    builder.block.yields = [result]
    validate(builder.block, params)
    module = printer.print_module([Function("f", params, builder.block)])
    return module.text, loader.load(module, "f")["f"]


def test_a_formula_with_a_store():
    b = Builder({})
    x = b.variable(b.fresh_array(VECTOR), "x")
    y = b.emit(np.sin, (x,), b.fresh_array(VECTOR))
    y.hint = "y"
    store = y, Const(0), Const(2.0)
    assert b.emit(operator.setitem, store, effect=Effect.VISIBLE, writes=walk.regions(y)) is NOTHING
    text, f = built(b, [x], b.emit(np.sum, (y,), SCALAR, {"axis": Const(0)}))
    assert text == "def f(x):\n    y = np.sin(x)\n    y[0] = 2.0\n    return np.sum(y, axis=0)\n"
    assert f(np.array([1.0, 0.5])) == 2.0 + np.sin(0.5)


def test_a_branch_in_a_loop():
    b = Builder({})
    n, i = b.variable(t.INT, "n"), b.variable(t.INT, "i")
    old, new, last = (b.variable(t.INT, "total") for _ in range(3))
    indices = b.emit(range, (n,), t.Opaque(range))
    with b.inside(Block()) as body:
        is_odd = b.emit(operator.mod, (i, Const(2)), t.INT)
        with b.inside(Block()) as then:
            then.yields = [b.emit(operator.add, (old, i), t.INT)]
            assert b.depth == 2
        body.body.append(Branch(is_odd, then, Block([], [old]), [new]))
        body.yields = [new]
    b.block.body.append(Loop(indices, i, body, [old], [Const(0)], [last]))
    _, f = built(b, [n], last)
    assert (f(0), f(6)) == (0, 1 + 3 + 5)


def test_a_tuple_is_unpacked_and_a_known_result_is_a_constant():
    b = Builder({})
    n = b.variable(t.INT, "n")
    pair = b.emit(divmod, (n, Const(3)), t.TupleOf(tuple, (t.INT, t.INT)))
    assert all(item.origin is b.block.body[0] for item in pair.items)
    cls = b.emit(type, (n,), t.Known(int))
    assert isinstance(cls, Const) and cls.value is int
    assert built(b, [n], b.emit(operator.sub, pair.items, t.INT))[1](13) == 4 - 1


def test_shapes_follow_from_the_records():
    b = Builder({})
    a = b.variable(MATRIX)
    rows, columns = a.shape
    assert rows != columns
    assert b.emit(np.exp, (a,), MATRIX).shape == (rows, columns)
    assert b.emit(np.transpose, (a,), MATRIX).shape == (columns, rows)
    assert b.emit(np.sum, (a, Const(0)), VECTOR).shape == (columns,)
    assert {rows, columns}.isdisjoint(b.emit(np.cov, (a,), MATRIX).shape)


def test_each_place_has_its_own_memory_however_often_it_is_emitted():
    def memory(builder, place):
        with builder.at(place):
            return [builder.fresh_array(VECTOR).regions for _ in range(2)]

    sites = {}
    first, second = memory(Builder(sites), "here")
    assert first.isdisjoint(second)
    assert memory(Builder(sites), "here") == [first, second]
    assert (first | second).isdisjoint(set().union(*memory(Builder(sites), "there")))


def test_a_possible_view_shares_the_memory_of_its_source():
    b = Builder({})
    a = b.variable(b.fresh_array(MATRIX))
    assert b.fresh_array(VECTOR, a).regions > walk.regions(a)

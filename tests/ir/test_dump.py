"""What the cases of the passes do not show of the dump."""

import numpy as np

from srcdiff.ir import types as t, walk
from srcdiff.ir.dump import dump
from srcdiff.ir.nodes import TRUE, UNBOUND, Block, Branch, Const, Loop, Op, Var, Zero


def test_constants_show_neither_addresses_nor_entries():
    operands = *map(Const, (object(), np.eye(9), np.dtype("f4"), "text")), UNBOUND, Zero()
    block = Block([Op(print, operands, {"end": walk.mapping({"key": Const(1j)})})])
    assert dump(block).splitlines() == [
        "given nothing",
        "print(<object>, <ndarray>, float32, 'text', unbound, <Zero>, end=dict(key=1j))",
    ]


def test_types_that_are_partly_known():
    types = t.join(t.INT, t.FLOAT), t.join(t.FLOAT, t.NONE), t.ANY_REAL, t.TEXT, t.UNKNOWN
    heading = dump(Block([], list(map(Var, types, "abcde")))).splitlines()[0]
    assert heading == "given a: float64|int64, b: float64|None, c: float64[?], d: str, e: Unknown"


def test_an_attempt_and_a_loop_that_stops_early():
    passed, error = Var(t.BOOL, "passed"), Var(t.UNKNOWN, "error")
    attempt = Branch(passed, Block([], [TRUE]), Block([], [Const(False)]), [passed], error)
    loop = Loop(Const(range(3)), Var(t.INT, "i"), Block([attempt]), stop=passed)
    assert dump(Block([loop])).splitlines()[1:] == [
        "for i in range(0, 3), until passed:",
        "    passed: bool = try:",
        "        yield True",
        "    except as error:",
        "        yield False",
    ]


def test_dumps_that_share_names_call_a_variable_the_same():
    first, second, names = Var(t.FLOAT, "x"), Var(t.FLOAT, "x"), {}
    assert dump(Block([], [first, second]), names).endswith("yield x, x%2\n")
    assert dump(Block([], [second]), names).endswith("yield x%2\n")
    assert dump(Block([], [second])).endswith("yield x\n")

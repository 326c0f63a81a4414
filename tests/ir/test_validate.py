"""Each kind of broken core is caught, whether the function is finished or not."""

import operator

import numpy as np
import pytest

import srcdiff
from srcdiff.driver.stages import passes
from srcdiff.ir import types as t, walk
from srcdiff.ir.nodes import Block, Branch, Const, Loop, Op, Var, Zero
from srcdiff.ir.validate import validate
from support.core import Core


class Program(Core):
    """A valid core with a statement of each kind, to be broken."""

    def __init__(self):
        def f(x, n):
            y = np.sin(x)
            if y > 0:
                y = np.cos(y)
            for i in range(n):
                y = y * i
            return np.exp(y)

        super().__init__(f, (0.5, 3))
        self.sin, self.test, self.branch, _, self.loop, self.exp = self.block.body
        (self.cos,), (self.mul,) = self.branch.then.body, self.loop.block.body

    def validate(self, is_finished):
        validate(self.block, self.params if is_finished else None)


def change(stmt, **fields):
    vars(stmt).update(fields)


#: For each message, the edits that must raise it.
BREAKS = {
    "undefined": {
        "operation is lost": lambda p: p.block.body.remove(p.sin),
        "read comes first": lambda p: p.block.body.append(p.block.body.pop(0)),
        "operation reads itself": lambda p: change(p.sin, args=(p.sin.result,)),
        "keyword": lambda p: change(p.sin, kwargs={"where": p.test.result}),
        "item of a pack": lambda p: change(p.sin, args=(walk.pack(p.exp.result),)),
        "condition": lambda p: p.block.body.remove(p.test),
        "yield of a branch": lambda p: p.branch.then.body.clear(),
        "yield of the function": lambda p: p.block.body.remove(p.exp),
        "initial value": lambda p: change(p.loop, inits=[p.exp.result]),
        "stop": lambda p: change(p.loop, stop=p.exp.result),
        "flag of a while loop": lambda p: change(p.loop, iterable=None, target=p.exp.result),
        "result is read in its loop": lambda p: change(p.mul, args=tuple(p.loop.results)),
        "local is read after its loop": lambda p: change(p.exp, args=(p.mul.result,)),
        "counter is read after its loop": lambda p: change(p.exp, args=(p.loop.target,)),
    },
    "defined twice": {
        "operation is repeated": lambda p: p.block.body.append(p.exp),
        "on both sides": lambda p: p.branch.otherwise.body.append(p.cos),
        "parameter is the result": lambda p: change(p.loop, results=p.loop.params),
    },
    "wrong number of yields": {
        "branch": lambda p: p.branch.otherwise.yields.clear(),
        "loop": lambda p: p.loop.block.yields.append(Const(0)),
    },
    "wrong parameters": {"no initial value": lambda p: p.loop.inits.clear()},
    "not an operand": {"symbolic zero": lambda p: change(p.sin, args=(walk.pack(Zero()),))},
}
both_forms = pytest.mark.parametrize("is_finished", [True, False], ids=["finished", "unfinished"])


@both_forms
@pytest.mark.parametrize(("message", "name"), [(m, name) for m in BREAKS for name in BREAKS[m]])
def test_a_broken_core_is_caught(message, name, is_finished):
    program = Program()
    program.validate(is_finished)
    BREAKS[message][name](program)
    with pytest.raises(AssertionError, match=message):
        program.validate(is_finished)


@both_forms
def test_a_variable_of_a_branch_may_be_read_after_it(is_finished):
    program = Program()
    again = Block([Op(print, (program.cos.result,))])
    program.block.body.append(Branch(program.test.result, again, Block()))
    program.validate(is_finished)


def test_only_an_unfinished_function_may_read_what_nothing_defines():
    program = Program()
    program.sin.args = (Var(t.FLOAT),)
    program.validate(is_finished=False)
    with pytest.raises(AssertionError, match="undefined"):
        program.validate(is_finished=True)


def test_only_before_saving_may_a_reversal_read_the_variables_of_its_loop():
    program = Program()
    body = Block([Op(operator.neg, (program.mul.result,))])
    program.block.body.append(Loop(Const(range(3)), Var(t.INT), body, reverses=program.loop))
    program.validate(is_finished=False)
    with pytest.raises(AssertionError, match="undefined"):
        program.validate(is_finished=True)


def test_the_suite_names_a_pass_that_breaks_the_core(monkeypatch):
    def lose_the_sine(block):
        walk.remove_operations(block, lambda op: op.function is np.sin)

    def f(x):
        return np.exp(np.sin(x))

    monkeypatch.setattr(passes, "merge_stores", lose_the_sine)
    with pytest.raises(srcdiff.InternalError, match="`lose_the_sine` left the core invalid"):
        srcdiff.grad(f, engine="source")(0.5)

"""Each pass by itself, on the cases in `passes/`. `support/pass_cases.py` explains their form.

`UPDATE_GOLDEN=1` refreshes their dumps, once their meaning has been checked.
"""

import ast
import importlib
import os
import pkgutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from srcdiff import driver
from srcdiff.backend.spelling import respell
from srcdiff.driver.stages import passes
from srcdiff.ir import walk
from srcdiff.optimize.common_subexpressions import merge_repeated_reads
from srcdiff.optimize.stabilisers import freeze_stabilisers
from support.pass_cases import ALONE, read_cases, run_alone, run_in_pipeline

FILES = sorted(Path(__file__).with_name("passes").glob("*.test"))
CASES = [case for path in FILES for case in read_cases(path)]
#: These are observed too, but they make a core rather than edit one.
STAGES = {"specialise", "rows", "differentiate"}


def emitter(core):
    ctx = core.ctx.for_derivatives()
    ctx.changing |= walk.written(core.block.body)
    return ctx


def visible(core):
    """Here the caller sees what is written to the arguments."""
    return walk.regions(*core.params)


#: How to call the passes that are not a function of the block in `passes.py`.
CALLS = {
    "freeze_stabilisers": lambda core: freeze_stabilisers(core.block),
    "merge_repeated_reads": lambda core: merge_repeated_reads(core.block),
    "remove_dead_code": lambda core: passes.remove_dead_code(core.block, visible(core)),
    "remove_last_stores": lambda core: passes.remove_last_stores(core.block, visible(core)),
    "simplify_arithmetic": lambda core: passes.simplify_arithmetic(emitter(core), core.block),
    "defer_outer_products": lambda core: passes.defer_outer_products(emitter(core), core.block),
    "respell": lambda core: respell(core.block),
}


def call_of(step):
    return CALLS.get(step) or (lambda core: getattr(passes, step)(core.block))


@pytest.mark.parametrize(
    "case",
    [pytest.param(case, marks=[pytest.mark.slow] * (case.setting == "in jit")) for case in CASES],
    ids=lambda case: f"{case.step}-{case.name}",
)
def test_pass(case):
    is_alone = case.setting in ALONE
    text = case.shown(*(run_alone(case, call_of(case.step)) if is_alone else run_in_pipeline(case)))
    if os.environ.get("UPDATE_GOLDEN"):
        case.refresh(text)
    else:
        assert text == case.text


def observed_names():
    """The name of each pass that the driver's source gives to `run` or to `observe`."""
    for found in pkgutil.walk_packages(driver.__path__, f"{driver.__name__}."):
        module = importlib.import_module(found.name)
        for node in ast.walk(ast.parse(Path(module.__file__).read_text("utf-8"))):
            if not (isinstance(node, ast.Call) and node.args):
                continue
            owner, _, name = ast.unparse(node.func).rpartition(".")
            callee = getattr(getattr(module, owner, None) if owner else module, name, None)
            if callee is passes.run:
                yield ast.unparse(node.args[0]).rpartition(".")[2]
            elif callee is passes.observe and isinstance(node.args[0], ast.Constant):
                yield node.args[0].value


def test_every_pass_has_a_case_that_it_changes():
    covered = {case.step for case in CASES if not case.text.startswith("[unchanged]")}
    assert covered == set(observed_names()) - STAGES


def example(code):
    return replace(CASES[0], name="example", code=code, args="np.ones(2)", setting="alone")


def test_a_pass_that_changes_the_value_cannot_be_approved():
    def use_cosine(core):
        core.block.body[0].function = np.cos

    with pytest.raises(AssertionError, match="Not equal"):
        run_alone(example("def f(x):\n    return np.sin(x)\n"), use_cosine)


def test_a_pass_that_loses_a_write_cannot_be_approved():
    with pytest.raises(AssertionError, match="Not equal"):
        run_alone(
            example("def f(x):\n    x[0] = 2.0\n    return 1.0\n"),
            lambda core: core.block.body.clear(),
        )


def test_a_refresh_cannot_decide_whether_the_pass_acts():
    with pytest.raises(AssertionError, match="changed nothing"):
        replace(CASES[0], text="").shown("a\n", "a\n")
    with pytest.raises(AssertionError, match="leave this alone"):
        replace(CASES[0], text="[unchanged]\n").shown("a\n", "b\n")

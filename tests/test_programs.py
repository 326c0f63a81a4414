"""The programs in `tests/programs`, against finite differences."""

from types import ModuleType

import numpy as np
import pytest

import srcdiff
from support import checks
from support.case import Case
from support.exports import exported
from support.samples import modules_of


def as_case(program: ModuleType) -> Case:
    """A program is differentiated in its first argument, or in those that its `WRT` lists."""
    name = program.__name__.rpartition(".")[2]
    return Case(name, program.loss, (program.inputs,), getattr(program, "WRT", (0,)))


every_program = pytest.mark.parametrize(
    "case", list(map(as_case, modules_of("programs"))), ids=lambda case: case.name
)


@every_program
def test_reverse(case: Case) -> None:
    checks.reverse(case)


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::srcdiff.JitFallbackWarning")
@every_program
def test_jit(case: Case) -> None:
    checks.reverse(case, jit=True)


@pytest.mark.slow
@every_program
def test_forward(case: Case) -> None:
    checks.forward(case)


@pytest.mark.slow
@every_program
def test_export(case: Case) -> None:
    gradient = srcdiff.grad(case.function, **checks.options(case))
    checks.check_gradient(case, exported(gradient, *case.inputs[0](np.random.default_rng(0))))

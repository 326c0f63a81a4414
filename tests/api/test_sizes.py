"""The sizes of program that the docs promise."""

import numpy as np
import pytest

import srcdiff
from srcdiff.driver.stages import specialisation
from support import large


@pytest.mark.slow
@pytest.mark.parametrize("shape", large.PROMISED, ids=lambda shape: shape.__name__)
def test_promised_size(shape, tmp_path):
    f = large.define(shape(large.PROMISED[shape]), tmp_path)
    slope = pytest.approx((f(0.7 + 1e-6) - f(0.7 - 1e-6)) / 2e-6, rel=1e-6)
    assert srcdiff.grad(f, engine="source")(0.7) == slope
    assert srcdiff.tangent(f, engine="source")(0.7, 1.0) == slope


def test_closures_of_one_factory_compile_once(capsys):
    def scaled(k):
        return lambda x: k * x * x

    assert [srcdiff.grad(scaled(float(k)), verbose=True)(0.5) for k in range(50)] == [*range(50)]
    assert capsys.readouterr().out.count("def ") == 1


def test_deep_indentation(tmp_path):
    f = large.define(large.nesting(38), tmp_path)
    assert srcdiff.grad(f)(0.7) == pytest.approx((f(0.7 + 1e-6) - f(0.7 - 1e-6)) / 2e-6, abs=1e-9)


@pytest.mark.slow
def test_past_the_limits(tmp_path):
    with pytest.raises(srcdiff.UnsupportedError, match="too deeply nested"):
        srcdiff.grad(large.define(large.helpers(3000), tmp_path))(0.7)


def test_huge_function_is_refused_before_it_is_read(tmp_path):
    f = large.define(large.statements(25_000), tmp_path)
    with pytest.raises(srcdiff.UnsupportedError, match="too large to compile"):
        srcdiff.grad(f)(0.7)


def test_passes_do_not_multiply_with_the_lists(tmp_path, monkeypatch):
    passes, run = [], specialisation.run
    monkeypatch.setattr(specialisation, "run", lambda *args: passes.append(1) or run(*args))
    assert srcdiff.grad(large.define(large.lists(12), tmp_path))(0.7) == 12
    assert len(passes) <= 4


def test_a_method_of_a_ufunc_compiles_once(capsys):
    gradient = srcdiff.grad(lambda x, fold: fold(x), verbose=True)
    for _ in range(3):
        assert gradient(np.ones(2), np.add.reduce).tolist() == [1, 1]
    assert capsys.readouterr().out.count("def ") == 1

"""`jit=True` where Numba, SciPy or srcdiff itself is installed in an unusual way."""

import re
import sys
import zipfile
from pathlib import Path

import numpy as np
import pytest

import srcdiff
from srcdiff.native.machine import blas, compiler
from support.jit import assert_same, printed_by, private_cache  # noqa: F401

PACKAGE = Path(srcdiff.__file__).parent
SCRIPT = """
import numpy as np, scipy.special, srcdiff
def f(x):
    return scipy.special.gammaln(x) * x
value, pullback = srcdiff.vjp(f, jit=True)(np.ones(1))
print(*pullback(np.ones(1)).round(4), ".zip" in srcdiff.__file__)
"""


def test_no_advice_to_install_by_name() -> None:
    """The name on the package index is not ours."""
    root = PACKAGE.parent
    for path in (*PACKAGE.rglob("*.py"), *root.glob("docs/**/*.md"), *root.glob("*.md")):
        text = path.read_text(encoding="utf-8")
        assert not re.search(r"""pip install ["']?srcdiff(?!\[\w+\] @)""", text), path


def test_missing_numba_is_a_clear_error(monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.setitem(sys.modules, "numba", None)
    with pytest.raises(srcdiff.UnsupportedError, match="pip install numba"):
        srcdiff.grad(lambda x: x * x, jit=True)(1.0)


def test_moved_part_of_numba_is_a_clear_error(monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.delattr(compiler.untyped_passes, "FixupArgs")
    with pytest.raises(srcdiff.UnsupportedError, match=r"internals of Numba.*FixupArgs"):
        srcdiff.grad(lambda x: 9.5 * x * x, jit=True)(1.0)


MOVED = """
import numba.np.arrayobj, srcdiff
del numba.np.arrayobj.populate_array
for _ in range(2):
    try:
        srcdiff.grad(lambda x: x * x, jit=True)(1.0)
    except srcdiff.UnsupportedError as error:
        print("internals of Numba" in error.cause)
"""


@pytest.mark.slow
def test_moved_import_from_numba_is_a_clear_error(tmp_path: Path) -> None:
    assert printed_by(tmp_path, MOVED) == ["True", "True"]


@pytest.mark.slow
def test_disabled_numba_leaves_python(tmp_path: Path) -> None:
    assert printed_by(tmp_path, SCRIPT, NUMBA_DISABLE_JIT="1") == ["-0.5772", "False"]


@pytest.mark.slow
def test_from_a_zip(tmp_path: Path) -> None:
    with zipfile.ZipFile(place := tmp_path / "packages.zip", "w") as archive:
        for path in PACKAGE.rglob("*.py"):
            archive.write(path, path.relative_to(PACKAGE.parent))
    assert printed_by(tmp_path, SCRIPT, PYTHONPATH=str(place)) == ["-0.5772", "True"]


@pytest.mark.parametrize(
    ("size", "with_32_bits", "with_64_bits"),
    [
        ("int", True, True),
        ("int64_t", False, True),
        ("long long", False, True),
        ("__pyx_t_5scipy_6linalg_11cython_blas_blas_int", False, True),
        ("double", False, False),
    ],
)
def test_width_of_blas_integers(size, with_32_bits, with_64_bits, monkeypatch) -> None:
    capsule = f'<capsule object "void (char *, char *, {size} *, {size} *, float *)" at 0x1>'
    for passed, wanted in (blas.INT32, with_32_bits), (blas.INT64, with_64_bits):
        monkeypatch.setattr(blas, "PASSED", passed)
        assert blas.takes_our_integers(capsule) == wanted


def field(shape, *fields):
    return np.zeros(shape, list(fields))["a"]


@pytest.mark.slow
def test_small_product_with_a_field_of_records() -> None:
    def f(x):
        table[0, 0] = 1.0
        return x * np.sum(table @ np.ones(3))

    table = field((4, 3), ("a", "f8"), ("b", "f4"))
    table[...] = np.arange(12).reshape(4, 3)
    assert srcdiff.grad(f, jit=True)(1.0) == 67.0


@pytest.mark.slow
def test_products_with_a_written_global_in_any_layout() -> None:
    """Such an array cannot be copied into C order, so the product sees its own strides."""

    def f(x):
        table[0, 0] = 1.0
        return np.sum(np.sin(table @ x) @ table) + np.sum(np.sin(table @ x[0] + x[1] @ table))

    rng, n = np.random.default_rng(0), 12
    x = rng.normal(size=(n, n))
    layouts = [
        field((n, n), ("a", "f8"), ("b", "f4")),
        field((n, n), ("b", "i1"), ("a", "f8")),
        field(n, ("a", "f8", n), ("b", "f4")),
        np.zeros(8 * n * n + 1, np.uint8)[1:].view(float).reshape(n, n),
        np.zeros((n, n))[::-1, ::-1],
        np.zeros((2 * n, 3 * n))[::2, ::3].T,
        np.lib.stride_tricks.as_strided(np.zeros(n), (n, n), (0, 8)),
    ]
    for table in layouts:
        table[...] = rng.normal(size=(n, n))
        assert_same(srcdiff.value_and_grad(f, jit=True)(x), srcdiff.value_and_grad(f)(x))

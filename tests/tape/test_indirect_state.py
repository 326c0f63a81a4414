"""Taped calls that read what compiled code wrote, by a way that the tape cannot rewrite."""

import queue
import weakref
from collections import ChainMap
from types import MappingProxyType, ModuleType

import numpy as np
import pytest
from scipy import sparse

import srcdiff


class Model:
    weight = 1.0


MODEL, ARRAY, TABLE = Model(), np.ones(2), {"weight": 1.0}
PROXY, REFERENCE, GONE = weakref.proxy(MODEL), weakref.ref(MODEL), weakref.proxy(Model())
WEAK_VALUES, WEAK_SET = weakref.WeakValueDictionary(model=MODEL), weakref.WeakSet([MODEL])
MEMBERS, CHAIN, QUEUE = {MODEL}, ChainMap({"model": MODEL}), queue.Queue()
QUEUE.put(MODEL)
ARRAY_PROXY, VIEW = weakref.proxy(ARRAY), MappingProxyType(TABLE)
MATRIX = sparse.csr_array((ARRAY, [0, 1], [0, 1, 2]))

OF_THE_MODEL = {
    "proxy": lambda: PROXY.weight**2,
    "beside a dead proxy": lambda: len([GONE]) * MODEL.weight**2,
    "reference": lambda: REFERENCE().weight ** 2,
    "weak values": lambda: WEAK_VALUES["model"].weight ** 2,
    "weak set": lambda: next(iter(WEAK_SET)).weight ** 2,
    "set": lambda: next(iter(MEMBERS)).weight ** 2,
    "chain": lambda: CHAIN["model"].weight ** 2,
    "queue": lambda: QUEUE.queue[0].weight ** 2,
}
OF_OTHER_STATE = {
    "proxy": lambda: ARRAY_PROXY[0] ** 2,
    "matrix": lambda: MATRIX.toarray()[0, 0] ** 2,
    "view": lambda: VIEW["weight"] ** 2,
}


@pytest.fixture(autouse=True)
def fresh_state():
    MODEL.weight = ARRAY[0] = TABLE["weight"] = 1.0


@pytest.mark.parametrize("engine", ["auto", "tape"])
@pytest.mark.parametrize("way", OF_THE_MODEL)
def test_an_object_is_followed(way, engine):
    read = srcdiff.trace(OF_THE_MODEL[way])

    def f(x):
        MODEL.weight = x
        return read() + x

    assert srcdiff.grad(f, engine=engine)(3.0) == 7.0
    assert type(MODEL.weight) is float


@pytest.mark.parametrize("way", OF_OTHER_STATE)
def test_other_state_is_refused_only_when_it_is_active(way):
    read = srcdiff.trace(OF_OTHER_STATE[way])

    def writes(x):
        ARRAY[0] = TABLE["weight"] = x
        return read() + x

    assert srcdiff.grad(lambda x: 7 * x * read())(3.0) == 7.0
    with pytest.raises(srcdiff.UnsupportedError, match="needs a derivative"):
        srcdiff.grad(writes)(3.0)


@pytest.mark.parametrize("way", OF_OTHER_STATE)
def test_a_constant_argument_may_be_held_too(way):
    read = OF_OTHER_STATE[way]
    scaled = srcdiff.trace(lambda x, array: x * array.sum() * read())
    assert srcdiff.grad(lambda x: scaled(x, ARRAY))(3.0) == 2.0


@pytest.mark.parametrize("way", ["proxy", "matrix"])
def test_a_write_by_the_taped_call_itself_is_refused(way):
    read = OF_OTHER_STATE[way]

    @srcdiff.trace
    def writes(x, array):
        array[0] = x
        return read() + x

    with pytest.raises(srcdiff.UnsupportedError, match="through a library's object"):
        srcdiff.grad(lambda x: writes(x, ARRAY))(3.0)


@pytest.mark.parametrize("engine", ["source", "tape"])
def test_a_dead_proxy_that_a_callee_names_is_harmless(engine):
    count = srcdiff.trace(lambda x: len([GONE]) * x)

    def f(x):
        x *= 2
        return np.sum(count(x)) * MODEL.weight

    assert srcdiff.grad(f, engine=engine)(np.ones(2)).tolist() == [2.0, 2.0]


def test_the_globals_of_an_installed_package_are_searched_too(tmp_path):
    path = tmp_path / "site-packages" / "registry.py"
    path.parent.mkdir()
    path.write_text(
        "def total():\n    return sum(model.weight**2 for model in MODELS)\n"
        "def setting():\n    return SETTINGS['weight'] ** 2\n"
    )
    package = ModuleType("registry")
    package.MODELS, package.SETTINGS = WEAK_SET, VIEW
    exec(compile(path.read_text(), str(path), "exec"), vars(package))

    def f(x, read):
        MODEL.weight = TABLE["weight"] = x
        return read() + x

    assert srcdiff.grad(f)(3.0, srcdiff.trace(lambda: package.total())) == 7.0
    with pytest.raises(srcdiff.UnsupportedError, match="through a library's object"):
        srcdiff.grad(f)(3.0, srcdiff.trace(lambda: package.setting()))

"""State that has two routes to it, or that changes behind the compiler's back."""

import abc
import collections
import contextlib
import copy
import dataclasses
import functools
import gc
import os
import sys
import types
import warnings
import weakref

import numpy as np
import pytest
from scipy import sparse, stats
from scipy.spatial.transform import Rotation

import srcdiff
from srcdiff.runtime.heap import owner

pytestmark = pytest.mark.filterwarnings("ignore::srcdiff.TapeFallbackWarning")


def slopes(f, x):
    """The slope at a float, in both modes. The second call finds what the first has left."""
    found = [srcdiff.grad(f)(x), srcdiff.grad(f)(x), srcdiff.tangent(f)(x, 1.0)]
    assert found[1:] == pytest.approx(found[:-1])
    return found[0]


def classes():
    class Base:
        k = 1.0

        def scaled(self, x):
            return self.k * x

    class Derived(Base):
        pass

    return Base, Derived


def test_class_attribute_is_seen_by_every_route():
    base, derived = classes()
    outside = derived()

    def f(x):
        base.k = x * x
        return derived.k + derived().k + outside.k + type(outside).k + outside.scaled(2.0)

    assert slopes(f, 3.0) == 36.0


def test_class_attribute_set_by_a_recursive_helper():
    base, derived = classes()

    def descend(x, depth):
        if depth:
            return descend(x * 2, depth - 1)
        base.k = x
        return 0.0

    def f(x, model):
        return descend(x, 2) + model.k

    assert srcdiff.grad(f)(3.0, derived()) == 4.0


def test_class_attribute_that_the_function_adds():
    base, derived = classes()
    outside = derived()

    def f(x):
        base.fresh = x * x
        return outside.fresh + derived().fresh

    assert slopes(f, 3.0) == 12.0


def test_method_replaced_on_a_class():
    base, derived = classes()

    def f(x):
        base.scaled = lambda self, y: y**3
        return derived().scaled(x)

    assert slopes(f, 2.0) == 12.0


def test_method_replaced_on_an_instance_out_of_sight():
    _, derived = classes()

    def patch(model, depth):
        if depth:
            return patch(model, depth - 1)
        model.scaled = lambda y: y**3

    def f(x, model):
        patch(model, 2)
        return model.scaled(x)

    assert srcdiff.grad(f)(2.0, derived()) == 12.0


def test_method_hidden_later_on_one_of_many_instances():
    _, derived = classes()
    models = [derived() for _ in range(20)]
    df = srcdiff.grad(lambda x: sum(model.scaled(x) for model in models))
    assert df(2.0) == 20.0
    models[7].scaled = lambda y: y**3
    assert df(2.0) == 31.0


def test_method_added_between_super_and_base():
    _, derived = classes()

    class Leaf(derived):
        def scaled(self, x):
            return super().scaled(x)

    df = srcdiff.grad(Leaf().scaled)
    assert df(3.0) == 1.0
    derived.scaled = lambda self, x: x**3
    assert df(3.0) == 27.0


@pytest.mark.parametrize(
    "name, member",
    [
        ("__init__", lambda self: setattr(self, "k", 5.0)),
        ("__bool__", lambda self: False),
        ("k", property(lambda self: 5.0)),
    ],
)
def test_member_added_to_a_class(name, member):
    _, derived = classes()

    def f(x):
        model = derived()
        return x * (model.k if model else 5.0)

    df = srcdiff.grad(f)
    assert df(1.0) == 1.0
    setattr(derived, name, member)
    assert df(1.0) == 5.0


@pytest.mark.parametrize(
    "read", [lambda: os.environ["RATE"], lambda: os.environ.get("RATE"), lambda: os.getenv("RATE")]
)
def test_environment_is_read_at_each_call(read, monkeypatch):
    df = srcdiff.grad(lambda x: x * float(read()) if "RATE" in os.environ else x)
    monkeypatch.delenv("RATE", raising=False)
    assert df(1.0) == 1.0
    for rate in (2.0, 3.0):
        monkeypatch.setenv("RATE", str(rate))
        assert df(1.0) == rate


TABLE = None


def test_global_set_by_a_cached_loader():
    @functools.cache
    def load():
        global TABLE
        TABLE = np.array([2.0, 3.0])

    def f(x):
        load()
        return x * TABLE[1]

    assert slopes(f, 1.0) == 3.0


SETTINGS = types.ModuleType("settings")


def set_by_name(name, value):
    setattr(SETTINGS, name, value)


def set_deep_down(name, value, depth=2):
    if depth:
        return set_deep_down(name, value, depth - 1)
    SETTINGS.k = value


def set_in_the_namespace(name, value):
    vars(SETTINGS)[name] = value


@pytest.mark.parametrize("assign", [set_by_name, set_deep_down, set_in_the_namespace])
def test_attribute_of_a_module_set_indirectly(assign):
    def f(x, names):
        for name in names:
            assign(name, x * x)
        return SETTINGS.k

    SETTINGS.k = 1.0
    assert srcdiff.grad(f)(3.0, ["k"]) == 6.0


def test_attribute_that_a_module_computes():
    def lazily(name):
        if name == "k":
            return 2.0
        raise AttributeError(name)

    lazy = types.ModuleType("lazy")
    lazy.__getattr__ = lazily
    assert slopes(lambda x: x * lazy.k, 1.0) == 2.0


def test_object_and_its_dict():
    model = types.SimpleNamespace(k=1.0)
    fields = vars(model)

    def f(x):
        model.k = x * x
        return fields["k"]

    assert slopes(f, 3.0) == 6.0


@pytest.mark.parametrize(
    "view", [dict.values, dict.items, types.MappingProxyType, collections.ChainMap]
)
def test_write_seen_through_a_view_is_refused(view):
    table = {"k": 1.0}
    seen = view(table)

    def f(x):
        table["k"] = x * x
        return x * len(seen)

    with pytest.raises(srcdiff.UnsupportedError, match="a library's object holds too"):
        srcdiff.grad(f)(3.0)


def test_write_seen_through_a_flat_iterator_or_a_weak_dict_is_refused():
    class Box:
        k = 1.0

    array, box = np.ones(2), Box()
    flat, weak = array.flat, weakref.WeakValueDictionary(box=box)

    def through_flat(x):
        array[0] = x * x
        return flat[0]

    def through_weak(x):
        box.k = x * x
        return weak["box"].k

    for f in (through_flat, through_weak):
        with pytest.raises(srcdiff.UnsupportedError, match="a library's object holds too"):
            srcdiff.grad(f)(3.0)


def test_array_that_cython_made():
    """Its buffer is its own base, so a search for its owner must not go on for ever."""
    turn = Rotation.from_rotvec([0.0, 0.0, np.pi]).as_matrix()
    df = srcdiff.grad(lambda x: (x * turn)[:2][0, 0], engine="tape")
    assert owner(turn).size == 9
    assert df(1.0) == pytest.approx(-1.0)


def test_arrays_that_share_a_buffer():
    def f(x):
        written[0] = x * x
        return read[0]

    written = np.ones(2)
    read = np.frombuffer(written.data)
    assert slopes(f, 3.0) == 6.0
    buffer = bytearray(16)
    written, read = np.frombuffer(buffer), np.frombuffer(buffer)
    with pytest.raises(srcdiff.UnsupportedError, match="made from one buffer"):
        srcdiff.grad(lambda x: f(x))(3.0)


@pytest.mark.parametrize("look", [vars, lambda cls: cls.__dict__])
def test_class_attribute_read_from_its_dict_is_refused(look):
    class Material:
        k = 1.0

    def f(x):
        Material.k = x * x
        return look(Material)["k"]

    with pytest.raises(srcdiff.UnsupportedError, match="class's `__dict__`"):
        srcdiff.grad(f, engine="source")(3.0)
    with warnings.catch_warnings(action="ignore", category=srcdiff.TapeFallbackWarning):
        assert srcdiff.grad(f)(3.0) == 6.0


def test_changed_defaults_are_refused():
    def scaled(k=1.0):
        return k

    def f(x):
        scaled.__defaults__ = (x * x,)
        return scaled()

    with pytest.raises(srcdiff.UnsupportedError, match="__defaults__` changes code"):
        srcdiff.grad(f, engine="source")(3.0)
    with pytest.warns(srcdiff.TapeFallbackWarning):
        assert srcdiff.grad(f)(3.0) == 6.0
    assert srcdiff.grad(f, engine="tape")(3.0) == 6.0


def test_variable_found_by_its_name_is_refused():
    def evaluate(text):
        return eval(text, {}, sys._getframe(1).f_locals)

    with pytest.raises(srcdiff.UnsupportedError, match="finds `x` by its name"):
        srcdiff.grad(lambda x: evaluate("x * x"), engine="source")(3.0)
    with pytest.warns(srcdiff.TapeFallbackWarning):
        assert srcdiff.grad(lambda x: evaluate("x * x"))(3.0) == 6.0


def test_constant_written_through_a_library_object():
    table = {"k": 1.0}
    chained = collections.ChainMap(table)

    def f(x):
        chained["k"] = 5.0
        return x * table["k"]

    assert srcdiff.grad(f)(3.0) == 5.0


def test_sharing_that_begins_after_the_first_call():
    means = np.zeros(3)
    held = [stats.norm(means.copy(), 1.0)]

    def f(x):
        means[:] = x
        return held[0].logpdf(0.5).sum() + x

    df = srcdiff.grad(f)
    assert df(1.0) == 1.0
    held[0] = stats.norm(means, 1.0)
    with pytest.raises(srcdiff.UnsupportedError, match="a library's object holds too"):
        df(1.0)


def test_sharing_seen_by_a_recursive_helper():
    matrix = sparse.csr_array(np.eye(2))
    entries = matrix.data

    def total(depth):
        return total(depth - 1) if depth else np.sum(matrix @ np.ones(2))

    def f(x):
        entries[:] = x
        return total(1) * x

    with pytest.raises(srcdiff.UnsupportedError, match="library's object"):
        srcdiff.grad(f)(1.0)


class Lazy:
    def __init__(self, x):
        self.x = x

    @property
    def missing(self):
        raise AttributeError("missing")

    @functools.cached_property
    def square(self):
        return self.x**2


def test_hasattr_runs_properties():
    def f(x):
        lazy = Lazy(x)
        if hasattr(lazy, "missing") or hasattr(lazy, "mro") or not hasattr(lazy, "square"):
            return 0.0
        return lazy.square + getattr(lazy, "missing", x)

    assert slopes(f, 3.0) == 7.0


@pytest.mark.parametrize("engine", ["auto", "tape"])
def test_cached_property_that_was_read_before(engine):
    lazy = Lazy(2.0)
    assert lazy.square == 4.0
    gradient = srcdiff.grad(lambda lazy: 3 * lazy.square, engine=engine)(lazy)
    assert vars(gradient) == {"x": 12.0}
    assert srcdiff.tree_map(lambda p, g: p + g, lazy, gradient).square == 196.0


def test_stale_cached_property():
    lazy = Lazy(2.0)
    lazy.square = 9.0
    assert srcdiff.grad(lambda x, lazy: x * lazy.square)(1.0, lazy) == 9.0
    with pytest.raises(srcdiff.ArgumentError, match="`square`"):
        srcdiff.grad(lambda lazy: lazy.square)(lazy)


@dataclasses.dataclass
class Plain:
    value: float
    extra: list


class OwnDeepCopy(Plain):
    def __deepcopy__(self, memo):
        return Plain(2 * self.value, copy.deepcopy(self.extra, memo))


class OwnCopy(Plain):
    def __copy__(self):
        return Plain(2 * self.value, self.extra)


class OwnState(Plain):
    def __getstate__(self):
        return {"value": 2 * self.value, "extra": self.extra}


class OwnSetState(Plain):
    def __setstate__(self, state):
        self.value, self.extra = 2 * state["value"], state["extra"]


class OwnReduce(Plain):
    def __reduce__(self):
        return Plain, (2 * self.value, self.extra)


@pytest.mark.parametrize("copier", [copy.copy, copy.deepcopy])
@pytest.mark.parametrize("cls", [Plain, OwnDeepCopy, OwnCopy, OwnState, OwnSetState, OwnReduce])
def test_copies_follow_the_protocol(cls, copier):
    def f(x):
        original = cls(x, [np.ones(2) * x])
        twin = copier([original])[0] if copier is copy.deepcopy else copier(original)
        original.extra[0][:] = 0.0
        return twin.value + twin.extra[0].sum()

    assert slopes(f, 3.0) == f(1.0)


def test_deep_copy_leaves_a_closure_with_the_original():
    def f(x):
        model = types.SimpleNamespace(k=x)
        model.read = lambda: model.k
        twin = copy.deepcopy(model)
        twin.k = 0.0
        return twin.read()

    assert slopes(f, 3.0) == 1.0


class Forgiving:
    def __enter__(self):
        return self

    def __exit__(self, *error):
        return True


def test_dead_call_that_raises_inside_a_manager():
    def f(x, manager):
        with manager:
            np.linalg.cholesky(-np.eye(2) * x)
            x = x * x
        return x

    with pytest.raises(srcdiff.UnsupportedError, match="swallowed LinAlgError"):
        srcdiff.grad(f)(3.0, Forgiving())


def test_suppress_is_a_try():
    def f(x):
        with contextlib.suppress(KeyError, ZeroDivisionError):
            x = 2 * x
            x = x / (x - 6.0)
        return x

    assert (slopes(f, 3.0), slopes(f, 4.0)) == (2.0, -3.0)


def test_changing_keys_of_a_constant_dict_do_not_recompile(capsys):
    def score(w, document):
        return sum(w[word] * count for word, count in document.items())

    df = srcdiff.grad(score, verbose=True)
    for n in range(30):
        assert df(np.ones(40), {n: 1.0, n + 1: 2.0})[n : n + 2].tolist() == [1.0, 2.0]
    assert capsys.readouterr().out.count("def grad_score") <= 5


def test_forgotten_versions_are_freed():
    def fit():
        class Model:
            data = np.ones(5)

            def loss(self, x):
                return x * self.data[0]

        srcdiff.grad(Model().loss)(1.0)
        return weakref.ref(Model.data)

    references = [fit() for _ in range(80)]
    gc.collect()
    assert sum(each() is not None for each in references) <= 65


def test_module_is_imported_only_if_the_function_imports_it(tmp_path, monkeypatch):
    (tmp_path / "rarely_needed.py").write_text("def cube(x):\n    return x**3\n")
    monkeypatch.syspath_prepend(tmp_path)

    def f(x):
        if x > 5:
            from rarely_needed import cube

            return cube(x)
        return x

    df = srcdiff.grad(f)
    assert (df(1.0), "rarely_needed" in sys.modules) == (1.0, False)
    assert (df(10.0), df(10.0)) == (300.0, 300.0)
    del sys.modules["rarely_needed"]


@pytest.mark.parametrize("asks_the_class", [False, True])
def test_a_class_is_registered_with_an_abstract_one_after_the_first_call(asks_the_class):
    class Elastic(abc.ABC):  # noqa: B024
        pass

    class Rubber:
        pass

    def by_instance(x, material):
        return x * x if isinstance(material, (int, Elastic)) else x

    def by_class(x, material):
        return x * x if issubclass(type(material), Elastic) else x

    df = srcdiff.grad(by_class if asks_the_class else by_instance)
    assert df(3.0, Rubber()) == 1.0
    Elastic.register(Rubber)
    assert df(3.0, Rubber()) == 6.0

"""Arguments in `wrt` whose parts can be reached in more than one way."""

import functools
import weakref

import numpy as np
import pytest
from scipy.optimize import OptimizeResult

import srcdiff

ENGINES = pytest.mark.parametrize("engine", ["source", "tape"])


class Model:
    """Each variant's `scaled` multiplies by `self.w`, by way of something that it holds."""

    def __init__(self, w):
        self.w, self.calls = w, 0
        self.scaled = self.callback()

    def multiply(self, x):
        return self.w * x

    def count_and_multiply(self, x):
        self.calls += 1
        return self.w * x


class BoundMethod(Model):
    def callback(self):
        return self.multiply


class Closure(Model):
    def callback(self):
        return lambda x: self.w * x


class Default(Model):
    def callback(self):
        return lambda x, model=self: model.w * x


class Partial(Model):
    def callback(self):
        return functools.partial(Model.multiply, self)


class Writing(Model):
    def callback(self):
        return lambda x: self.count_and_multiply(x) * self.calls


class Child:
    def __init__(self, parent):
        self.parent = parent

    def __call__(self, x):
        return self.parent.w * x


class BackReference(Model):
    def callback(self):
        return Child(self)


def square(model):
    return np.sum(model.scaled(model.w))


@ENGINES
@pytest.mark.parametrize("one", [1.0, np.ones(1)], ids=["float", "array"])
@pytest.mark.parametrize("cls", [BoundMethod, Closure, Default, Partial, Writing, BackReference])
def test_way_back_into_the_argument(cls, one, engine):
    model = cls(3 * one)
    value, gradient = srcdiff.value_and_grad(square, engine=engine)(model)
    assert (value, gradient.w) == (9, 6)
    assert srcdiff.tangent(square, engine=engine)(model, cls(one)) == 6
    assert model.calls == 0


@pytest.mark.parametrize("cls", [BoundMethod, Closure, Partial])
def test_callbacks_follow_a_step_of_tree_map(cls):
    model = cls(3.0)
    stepped = srcdiff.tree_map(lambda p, g: p - g / 6, model, srcdiff.grad(square)(model))
    assert (square(model), square(stepped)) == (9, 4)


@ENGINES
def test_weak_reference_back_is_refused(engine):
    model = BoundMethod(3.0)
    model.parent = weakref.ref(model)
    with pytest.raises(srcdiff.ArgumentError, match="weak reference"):
        srcdiff.grad(lambda m: m.parent().w, engine=engine)(model)


class ByGet(dict):
    __getattr__ = dict.get
    __setattr__ = dict.__setitem__


class ByMethod(dict):
    def __getattr__(self, name):
        try:
            return self[name]
        except KeyError:
            raise AttributeError(name) from None


class OwnNamespace(dict):
    def __init__(self, **items):
        super().__init__(**items)
        self.__dict__ = self


def reads(p):
    return p.a**2 * p["b"]


def writes(p):
    p["b"] = p["b"] ** 2
    return p.a**2 * p.b


@ENGINES
@pytest.mark.parametrize("cls", [ByGet, ByMethod, OwnNamespace, OptimizeResult])
def test_items_read_as_attributes(cls, engine):
    for f, want in ((reads, {"a": 20, "b": 4}), (writes, {"a": 100, "b": 40})):
        p = cls(a=2.0, b=5.0)
        gradient = srcdiff.grad(f, engine=engine)(p)
        assert type(gradient) is cls and gradient == want and gradient.a == want["a"]
        assert srcdiff.tangent(f, engine=engine)(p, cls(a=1.0, b=0.0)) == want["a"]
        assert p == {"a": 2, "b": 5}


@pytest.mark.parametrize("cls", [ByGet, ByMethod, OwnNamespace])
def test_subclass_of_dict_made_inside(cls):
    assert srcdiff.grad(lambda a: writes(cls(a=a, b=a)), engine="source")(2.0) == 32


class Doubling(list):
    def append(self, item):
        super().append(2 * item)

    def __getitem__(self, position):
        return 3 * super().__getitem__(position)


def test_overridden_methods_run_once():
    def f(x):
        items = Doubling([x])
        items.append(x)
        items.extend([x])
        return items[0] * items[1] * items[2]

    assert srcdiff.value_and_grad(f, engine="source")(1.0) == (54, 162)
    assert srcdiff.grad(lambda items: items[0] ** 2)(Doubling([2.0])) == [36]


def test_attribute_beside_the_items_is_refused():
    p = ByMethod(b=5.0)
    p.a = 2.0
    with pytest.raises(srcdiff.ArgumentError, match="attribute `a`"):
        srcdiff.grad(reads)(p)


class Positive:
    def __get__(self, instance, owner):
        return vars(instance)["a"]

    def __set__(self, instance, value):
        assert value > 0
        vars(instance)["a"] = value


class Checked:
    a = Positive()


def test_gradient_goes_past_a_descriptor():
    checked = Checked()
    checked.a = 2.0
    assert srcdiff.grad(lambda p: -p.a)(checked).a == -1


class Twice:
    def __getattribute__(self, name):
        found = object.__getattribute__(self, name)
        return 2 * found if name == "a" else found


def test_getattribute_is_refused():
    def f(x):
        holder = Twice()
        holder.a = x
        return holder.a

    with pytest.raises(srcdiff.UnsupportedError, match="__getattribute__"):
        srcdiff.grad(f)(1.0)

"""Whose code each module holds."""

import importlib
import json
import sys
from types import ModuleType

import pytest

from srcdiff.runtime import origins
from srcdiff.runtime.origins import origin_in, origin_of


@pytest.fixture
def add_module(monkeypatch):
    def add(name, **attributes):
        monkeypatch.setitem(sys.modules, name, ModuleType(name))
        vars(sys.modules[name]).update(attributes)
        origin_of.cache_clear()

    yield add
    origin_of.cache_clear()


@pytest.mark.parametrize(
    ("module", "origin"),
    [
        ("__main__", "user"),
        ("pytest", "user"),
        ("numpy.linalg", "library"),
        ("json.decoder", "library"),
        ("builtins", "library"),
        ("srcdiff.adjoints.shapes", "definition"),
        ("srcdiff.runtime.numerics.kinks", "helper"),
        ("srcdiff.api", "machinery"),
        ("srcdiff.driver.pipeline", "machinery"),
        ("srcdiff.nn", "public"),
    ],
)
def test_each_origin(module, origin):
    assert origin_in(vars(importlib.import_module(module))) == origin
    assert origins.is_library_module(module) == (origin != "user")
    assert origins.is_own_module(module) == module.startswith("srcdiff")


def test_code_without_a_module_is_the_users():
    assert origin_in({}) == origin_of("numpy_extras") == "user"


def test_a_module_overrides_its_package_whatever_its_name(add_module):
    add_module("srcdiff.runtime.new")
    add_module("srcdiff.runtime.other", __origin__="definition")
    assert origin_of("srcdiff.runtime.new") == "helper"
    assert origin_of("srcdiff.runtime.other") == "definition"


def test_a_user_cannot_claim_an_origin(add_module):
    add_module("model", __origin__="helper")
    assert origin_of("model") == "user"


def test_a_users_file_hides_the_standard_module_of_its_name(add_module):
    assert origin_of("wave") == "library"
    add_module("wave", __file__="wave.py")
    assert origin_of("wave") == "user"


def test_only_python_functions_are_library_functions():
    assert origins.is_library_function(json.dumps)
    assert not origins.is_library_function(len)
    assert not origins.is_library_function(lambda: None)

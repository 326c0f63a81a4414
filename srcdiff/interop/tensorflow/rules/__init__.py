"""Rules for TensorFlow's eager operations. Importing this package registers them.

Templates name their parameters as TensorFlow does, since calls may pass them by keyword.
"""

from __future__ import annotations

# The modules below register their rules as they load, which asks for this.
__origin__ = "definition"

from operator import attrgetter
from typing import Any

import tensorflow as tf

from srcdiff.interop.tensorflow import helpers, specialising
from srcdiff.interop.tensorflow.rules import (
    elementary,  # noqa: F401
    networks,  # noqa: F401
    structure,  # noqa: F401
)
from srcdiff.rules.coverage import cover
from srcdiff.rules.registry import RULES, constant
from srcdiff.runtime import tensors, trees
from srcdiff.specialize.state.intrinsics import EXTENSIONS, Extension

#: Nothing here is public.
__all__: list[str] = []

#: Of several names for one function, generated code uses the first.
COVERED = {
    "tf": tf,
    "tf.nn": tf.nn,
    "tf.math": tf.math,
    "tf.linalg": tf.linalg,
    "tf.image": tf.image,
}
CONSTANT = """
    shape size rank zeros_like ones_like stop_gradient argmax argmin argsort one_hot sign floor
    round math.ceil math.rint math.floordiv equal not_equal less less_equal greater greater_equal
    logical_and logical_or logical_not reduce_all reduce_any math.count_nonzero math.is_nan
    math.is_inf math.is_finite
"""
#: These have no rule, but the compiler should know that each gives one tensor.
MAKERS = "constant zeros ones eye fill range linspace"
DRAWS = "random.normal random.uniform random.truncated_normal"


def functions(names: str) -> list[Any]:
    return [attrgetter(name)(tf) for name in names.split()]


def kind(tensor: Any) -> str:
    dtype = tensor.dtype
    return "f" if dtype.is_floating else "i" if dtype.is_integer else "b" if dtype.is_bool else "O"


def read_variables(tree: Any) -> Any:
    found: list[Any] = []
    trees.map_leaves(found.append, tree)
    if not any(isinstance(leaf, tf.Variable) for leaf in found):
        return tree
    return trees.map_leaves(lambda x: x.read_value() if isinstance(x, tf.Variable) else x, tree)


def register() -> None:
    constant(*functions(CONSTANT))
    public = {
        f"{prefix}.{name}": value
        for prefix, module in (COVERED | {"tf.random": tf.random}).items()
        for name, value in vars(module).items()
        if not name.startswith("_") and (callable(value) or isinstance(value, tf.DType))
    }
    own = {name: value for name, value in vars(helpers).items() if RULES.knows(value)}
    own["product_of_others"] = helpers.product_of_others
    # Of a dtype's names, such as `double` and `float64`, its own is the clearest.
    ordered = [*own.items(), *reversed(public.items())]
    ordered += [(f"tf.{each.name}", each) for each in (tf.float16, tf.float32, tf.float64)]
    tensors.Tensor.register(tf.Tensor)
    tensors.Tensor.library = tensors.Library(
        module=tf,
        names={id(value): name for name, value in ordered},
        pure={
            *own.values(),
            *filter(RULES.knows, public.values()),
            *functions(MAKERS + " " + DRAWS),
        },
        random=set(functions(DRAWS)),
        cast_like=helpers.unbroadcast,
        kind=kind,
        read_variables=read_variables,
    )
    EXTENSIONS.append(Extension(specialising.call, specialising.result_type))
    cover(*COVERED.values())


register()

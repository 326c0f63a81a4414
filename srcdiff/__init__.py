"""Source-to-source automatic differentiation for Python and NumPy."""

import importlib
from typing import TYPE_CHECKING, Any

from srcdiff.errors import (
    ArgumentError,
    ForwardNotImplementedError,
    InternalError,
    JitFallbackWarning,
    NonFiniteError,
    ReverseNotImplementedError,
    SourceUnavailableError,
    SrcdiffError,
    TapeFallbackWarning,
    UnsupportedError,
)

if TYPE_CHECKING:
    from srcdiff import interop as interop, nn as nn
    from srcdiff.api import (
        grad,
        hessian,
        hvp,
        jacobian,
        source,
        tangent,
        trace,
        value_and_grad,
        value_and_jacobian,
        value_and_tangent,
        vjp,
        vmap,
    )
    from srcdiff.rules.coverage import UNIMPLEMENTED_ADJOINTS, UNIMPLEMENTED_TANGENTS, cover
    from srcdiff.rules.registry import Registry, adjoint, d, non_differentiable, tangent_
    from srcdiff.runtime.arrays import astype, stop_gradient, unbroadcast, unreduce
    from srcdiff.runtime.checkpoints import checkpoint, checkpointed
    from srcdiff.runtime.insertion import insert_grad_of
    from srcdiff.runtime.stack import Stack, pop, push
    from srcdiff.runtime.trees import flatten, tree_map
    from srcdiff.solvers import implicit
    from srcdiff.tape.recorders.forward import ForwardAccumulator
    from srcdiff.tape.recorders.reverse import Tape
    from srcdiff.tools.checking import check_grad
    from srcdiff.tools.explaining import explain
    from srcdiff.tools.exporting.module import export
    from srcdiff.tools.stripping import differentiable

__origin__ = "public"
__version__ = "0.1.0"
__all__ = [
    "UNIMPLEMENTED_ADJOINTS",
    "UNIMPLEMENTED_TANGENTS",
    "ArgumentError",
    "ForwardAccumulator",
    "ForwardNotImplementedError",
    "InternalError",
    "JitFallbackWarning",
    "NonFiniteError",
    "Registry",
    "ReverseNotImplementedError",
    "SourceUnavailableError",
    "SrcdiffError",
    "Stack",
    "Tape",
    "TapeFallbackWarning",
    "UnsupportedError",
    "adjoint",
    "astype",
    "check_grad",
    "checkpoint",
    "checkpointed",
    "cover",
    "d",
    "differentiable",
    "explain",
    "export",
    "flatten",
    "grad",
    "hessian",
    "hvp",
    "implicit",
    "insert_grad_of",
    "jacobian",
    "non_differentiable",
    "pop",
    "push",
    "source",
    "stop_gradient",
    "tangent",
    "tangent_",
    "trace",
    "tree_map",
    "unbroadcast",
    "unreduce",
    "value_and_grad",
    "value_and_jacobian",
    "value_and_tangent",
    "vjp",
    "vmap",
]

#: Where each name comes from. The compiler takes longer to import than NumPy, so it waits for use.
_HOMES = {
    "api": "grad value_and_grad vjp tangent value_and_tangent jacobian value_and_jacobian hessian "
    "hvp vmap source trace",
    "rules.coverage": "UNIMPLEMENTED_ADJOINTS UNIMPLEMENTED_TANGENTS cover",
    "rules.registry": "Registry adjoint d non_differentiable tangent_",
    "runtime.arrays": "astype stop_gradient unbroadcast unreduce",
    "runtime.checkpoints": "checkpoint checkpointed",
    "runtime.insertion": "insert_grad_of",
    "runtime.stack": "Stack pop push",
    "runtime.trees": "flatten tree_map",
    "solvers": "implicit",
    "tape.recorders.forward": "ForwardAccumulator",
    "tape.recorders.reverse": "Tape",
    "tools.checking": "check_grad",
    "tools.explaining": "explain",
    "tools.exporting.module": "export",
    "tools.stripping": "differentiable",
}


def __getattr__(name: str) -> Any:
    if name in ("interop", "nn"):
        return importlib.import_module(f"srcdiff.{name}")
    for home, names in _HOMES.items():
        if name in names.split():
            # Whichever name is asked for, it must be possible to pickle it.
            importlib.import_module("srcdiff.api")
            module = importlib.import_module(f"srcdiff.{home}")
            found = {each: getattr(module, each) for each in names.split()}
            # All at once, since one may hand out a closure that calls another.
            for value in filter(callable, found.values()):
                importlib.import_module("srcdiff.runtime.portable").publish(value)
            globals().update(found)
            return found[name]
    raise AttributeError(f"module 'srcdiff' has no attribute '{name}'")


def __dir__() -> list[str]:
    return [*__all__, "interop", "nn"]

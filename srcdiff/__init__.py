"""Source-to-source automatic differentiation for Python and NumPy."""

from srcdiff import interop as interop
from srcdiff import nn as nn
from srcdiff.api import (
    grad,
    hessian,
    hvp,
    jacobian,
    source,
    tangent,
    trace,
    value_and_grad,
    value_and_tangent,
    vjp,
)
from srcdiff.errors import (
    ArgumentError,
    ForwardNotImplementedError,
    NonFiniteError,
    ReverseNotImplementedError,
    SourceUnavailableError,
    SrcdiffError,
    TapeFallbackWarning,
    UnsupportedError,
)
from srcdiff.rules.coverage import UNIMPLEMENTED_ADJOINTS, UNIMPLEMENTED_TANGENTS, cover
from srcdiff.rules.registry import Registry, adjoint, d, non_differentiable, tangent_
from srcdiff.runtime.arrays import astype, stop_gradient, unbroadcast, unreduce
from srcdiff.runtime.checkpoints import checkpoint, checkpointed
from srcdiff.runtime.insertion import insert_grad_of
from srcdiff.runtime.stack import Stack, pop, push
from srcdiff.runtime.trees import flatten, tree_map
from srcdiff.tape.forward import ForwardAccumulator
from srcdiff.tape.reverse import Tape
from srcdiff.tools.checking import check_grad
from srcdiff.tools.explaining import explain
from srcdiff.tools.exporting.module import export
from srcdiff.tools.stripping import differentiable

__version__ = "0.1.0"
__all__ = [
    "UNIMPLEMENTED_ADJOINTS",
    "UNIMPLEMENTED_TANGENTS",
    "ArgumentError",
    "ForwardAccumulator",
    "ForwardNotImplementedError",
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
    "value_and_tangent",
    "vjp",
]

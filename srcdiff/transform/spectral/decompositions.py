"""Which operations give eigenvalues, singular values and their vectors."""

from __future__ import annotations

from dataclasses import dataclass

from srcdiff.ir import walk
from srcdiff.ir.nodes import Op, Role, Value, Var
from srcdiff.ops import library
from srcdiff.rules import binding, templates
from srcdiff.rules.registry import RULES, Mode

NAMES = frozenset({"eigh", "eigvalsh", "svd", "svdvals", "eig", "eigvals"})


@dataclass(frozen=True, eq=False)
class Decomposition:
    op: Op
    matrix: Value
    values: Var
    #: The eigenvectors, or the left and right singular vectors, or nothing.
    vectors: tuple[Var, ...]
    #: "lower" or "upper" for a Hermitian matrix and the triangle that is read, "singular" for a
    #: general one, or "" if the vectors are not orthonormal or not all there.
    kind: str

    def axis_of(self, var: Var) -> int:
        """Along which axis a result runs over the values."""
        return -2 if var in self.vectors[1:] else -1


def decomposition(op: Op) -> Decomposition | None:
    name = library.name_of(op.function)
    if name not in NAMES or op.role is not Role.RULE or op.refusal:
        return None
    is_overridden = any((op.function, mode) in RULES.user_defined for mode in Mode)
    interface, results = templates.interface(op.function, Mode.REVERSE), walk.results(op)
    if is_overridden or not (interface and results and all(map(walk.numeric, results))):
        return None
    operands = binding.bind(op.function, interface.signature, op.args, op.kwargs)
    values = results[len(results) == 3]
    vectors = tuple(var for var in results if var is not values)
    return Decomposition(op, operands["a"], values, vectors, kind_of(name, operands))


def kind_of(name: str, operands: dict[str, Value]) -> str:
    options = {key: walk.constant(value) for key, value in operands.items()}
    if name.startswith("svd"):
        return "singular" if options.get("hermitian", (False,)) == (False,) else ""
    others = (operands[key] for key in ("b", "subset_by_index") if key in operands)
    triangle = options.get("UPLO") or options.get("lower")
    if not (triangle and all(map(walk.is_none, others))):
        return ""
    return "lower" if triangle[0] in ("L", "l", True) else "upper"

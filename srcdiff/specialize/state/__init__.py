"""What one pass of the specialiser knows, and what it hands on to the next."""

from srcdiff.specialize.state.context import Context
from srcdiff.specialize.state.facts import ITEM, KEY, Unreachable
from srcdiff.specialize.state.intrinsics import intrinsic

__all__ = ["ITEM", "KEY", "Context", "Unreachable", "intrinsic"]

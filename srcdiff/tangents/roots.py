"""The steps by which `implicit` differentiates the root of an equation."""

from srcdiff.rules.registry import linear
from srcdiff.runtime.roots import inverse

linear(inverse, "b")

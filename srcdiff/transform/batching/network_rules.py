"""Batching rules for `srcdiff.nn`. Windows treat channels alike, so the batch joins those."""

from __future__ import annotations

import operator

from srcdiff.ir import types as t, walk
from srcdiff.ir.nodes import Const, Value, Var
from srcdiff.runtime.numerics import networks
from srcdiff.transform.batching.operands import LAST, Operands, batches, require
from srcdiff.transform.batching.product_rules import leading, tensordot

ONE, VALID = Const(1), Const("valid")


def lengths_before_last(b: Operands, array: Value, rank: int) -> list[Value]:
    return [b.length(array, axis) for axis in range(rank - 1)]


def as_channels(b: Operands, images: Value) -> Value:
    require(walk.numeric(images))
    images = b.lifted(images)
    return b.reshaped(images, *lengths_before_last(b, images, b.rank(images)), LAST)


def parted(b: Operands, channels: Var, rank: int) -> Var:
    """Undoes `as_channels`."""
    return b.reshaped(channels, *lengths_before_last(b, channels, rank), LAST, b.count)


@batches(networks.windows, "srcdiff.nn.avg_pool", "srcdiff.nn.max_pool")
def pool(b: Operands, x: Value, *rest: Value, **options: Value) -> Value:
    rank = b.rank(b.op.result)
    found = b.call(b.op.function, as_channels(b, x), *rest, rank=rank, **options)
    return parted(b, found, rank)


@batches(networks.winners, data=2)
def winners(b: Operands, x: Value, largest: Value, *rest: Value) -> Value:
    found = b.call(networks.winners, as_channels(b, x), as_channels(b, largest), *rest, rank=6)
    return parted(b, found, 6)


@batches(networks.overlap_add)
def overlap_add(b: Operands, patches: Value, shape: Value, *rest: Value) -> Value:
    *lengths, channels = b.lengths(shape, 4)
    wider = walk.pack(*lengths, b.emit(operator.mul, (channels, b.count), t.INT))
    return parted(b, b.call(networks.overlap_add, as_channels(b, patches), wider, *rest, rank=4), 4)


@batches("srcdiff.nn.conv2d", data=2)
def conv2d(
    b: Operands, x: Value, kernel: Value, strides: Value = ONE, padding: Value = VALID
) -> Value:
    require(b.rank(x) == b.rank(kernel) == 4)
    size = walk.pack(b.length(kernel, 0), b.length(kernel, 1))
    images = as_channels(b, x) if b.varies(x) else x
    patches = b.call(networks.windows, images, size, strides, padding, rank=6, like=x)
    if b.varies(x):
        b.variation.varying.add(patches := parted(b, patches, 6))
    return tensordot(b, patches, kernel, Const(3))


@batches(
    networks.log_softmax,
    *(f"srcdiff.nn.{kind}softmax_cross_entropy" for kind in ("", "sparse_")),
    data=2,
)
def by_rows(b: Operands, logits: Value, *labels: Value) -> Value:
    """These have the classes last, and any axes before them."""
    rank = b.rank(logits) - b.op.function.__name__.startswith("sparse")
    require(all(b.rank(each) == rank for each in labels))
    stacks = (b.lifted(b.array(each)) for each in (logits, *labels))
    return b.moved(b.call(b.op.function, *(leading(b, x, b.rank(x)) for x in stacks)), 0, -1)

"""Loads, stores, arithmetic and counted loops, straight to LLVM.

They are most of a kernel. For each, Numba would search its overloads several times and copy the
operands through the stack, which LLVM then takes as long again to undo.
"""

from __future__ import annotations

import operator
from typing import Any

from numba.core import cgutils, ir_utils, lowering, types
from numba.np.arrayobj import load_item, store_item

from srcdiff.native.machine.codegen import INT64

ON_INTEGERS = {operator.add: "add", operator.sub: "sub", operator.mul: "mul"}
ON_FLOATS = {operator.truediv: "fdiv"} | {key: f"f{name}" for key, name in ON_INTEGERS.items()}
ZERO, ONE = INT64(0), INT64(1)


def is_element(array: Any, index: Any) -> bool:
    is_position = isinstance(array, types.Array) and getattr(index, "dtype", index) == types.uintp
    return is_position and getattr(index, "count", 1) == array.ndim


class DirectLower(lowering.Lower):
    def address(self, array: Any, index: Any, signature: Any) -> Any:
        builder, (type_, index_type, *_) = self.builder, signature.args
        model, value = self.context.data_model_manager[type_], self.loadvar(array.name)
        given = self._cast_var(index, index_type)
        places = [given] if given.type == INT64 else cgutils.unpack_tuple(builder, given)
        data = model.get(builder, value, "data")
        lengths = model.get(builder, value, "shape" if type_.layout in "CF" else "strides")
        sizes = cgutils.unpack_tuple(builder, lengths)
        return cgutils.get_item_pointer2(
            self.context, builder, data, sizes, sizes, type_.layout, places
        )

    def lower_getitem(self, result: Any, expr: Any, array: Any, index: Any, signature: Any) -> Any:
        if self.typeof(array.name) != signature.args[0] or not is_element(*signature.args):
            return super().lower_getitem(result, expr, array, index, signature)
        place = self.address(array, index, signature)
        item = load_item(self.context, self.builder, signature.args[0], place)
        return self.context.cast(self.builder, item, signature.return_type, result)

    def lower_setitem(self, array: Any, index: Any, value: Any, signature: Any) -> Any:
        type_, index_type, item = signature.args
        if self.typeof(array.name) != type_ or not is_element(type_, index_type):
            return super().lower_setitem(array, index, value, signature)
        stored = self.context.cast(self.builder, self._cast_var(value, item), item, type_.dtype)
        place = self.address(array, index, signature)
        return store_item(self.context, self.builder, type_, stored, place)

    def lower_binop(self, result: Any, expr: Any, function: Any) -> Any:
        signature = self.fndesc.calltypes[expr]
        type_ = signature.return_type
        is_float = isinstance(type_, types.Float)
        name = (ON_FLOATS if is_float else ON_INTEGERS).get(function)
        if not (name and (is_float or type_ == types.int64) and set(signature.args) == {type_}):
            return super().lower_binop(result, expr, function)
        operands = (self._cast_var(each, type_) for each in (expr.lhs, expr.rhs))
        # Like Numba, this takes signed arithmetic not to overflow.
        value = getattr(self.builder, name)(*operands, flags=[] if is_float else ["nsw"])
        return self.context.cast(self.builder, value, type_, result)

    def lower_expr(self, result: Any, expr: Any) -> Any:
        if expr.op == "getiter" and (step := self.unit_step(expr.value)):
            return self.counter(result, self.loadvar(expr.value.name), step)
        if expr.op == "iternext" and self.typeof(expr.value.name) == types.range_iter64_type:
            return self.advance(self.loadvar(expr.value.name))
        if expr.op in ("pair_first", "pair_second") and result in (types.int64, types.boolean):
            if self.typeof(expr.value.name) == types.Pair(types.int64, types.boolean):
                pair = self.loadvar(expr.value.name)
                return self.builder.extract_value(pair, int(expr.op == "pair_second"))
        return super().lower_expr(result, expr)

    def unit_step(self, var: Any) -> int | None:
        """The step of a range, if it is 1 or -1."""
        call = ir_utils.guard(ir_utils.get_definition, self.func_ir, var)
        if self.typeof(var.name) != types.range_state64_type or getattr(call, "op", "") != "call":
            return None
        if getattr(self.typeof(call.func.name), "typing_key", None) is not range:
            return None
        step = getattr(self.typeof(call.args[2].name), "literal_value", 0) if call.args[2:] else 1
        return step if step in (1, -1) else None

    def counter(self, type_: Any, bounds: Any, step: int) -> Any:
        """Numba's iterator: the address of the item, the stop, the step, and that of the count."""
        builder = self.builder
        start, stop = (builder.extract_value(bounds, place) for place in range(2))
        span = builder.sub(*(stop, start)[::step])
        count = builder.select(builder.icmp_signed(">", span, ZERO), span, ZERO)
        item, left = (cgutils.alloca_once_value(builder, each) for each in (start, count))
        fields = item, stop, INT64(step), left
        return cgutils.make_anonymous_struct(builder, fields, self.context.get_value_type(type_))

    def advance(self, iterator: Any) -> Any:
        builder = self.builder
        item, step, left = (builder.extract_value(iterator, place) for place in (0, 2, 3))
        value, count = builder.load(item), builder.load(left)
        builder.store(builder.add(value, step), item)
        builder.store(builder.sub(count, ONE, flags=["nsw"]), left)
        return cgutils.make_anonymous_struct(
            builder, [value, builder.icmp_signed(">", count, ZERO)]
        )

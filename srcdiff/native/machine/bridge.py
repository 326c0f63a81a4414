"""What crosses between a kernel and Python, other than numbers and arrays."""

from __future__ import annotations

from typing import Any

from numba.core import cgutils, types
from numba.cpython.listobj import ListInstance
from numba.extending import NativeValue, box, intrinsic, models, register_model, unbox

from srcdiff.native.machine.frame import arriving


class Borrowed(types.Opaque):
    """A Python object that the kernel's caller keeps alive. `result` is what calling it gives."""

    def __init__(self, result: Any = types.none) -> None:
        self.result = result
        super().__init__(f"Borrowed({result})")


class Sealed(types.Type):
    """A list on its way from one kernel to another, which Python holds without looking inside."""

    def __init__(self, contents: Any) -> None:
        self.contents = contents
        super().__init__(f"Sealed({contents})")


register_model(Borrowed)(models.OpaqueModel)


@register_model(Sealed)
class SealedModel(models.StructModel):
    def __init__(self, manager: Any, sealed: Sealed) -> None:
        super().__init__(manager, sealed, [("contents", sealed.contents)])


@unbox(Borrowed)
def borrow(type_: Borrowed, value: Any, boxing: Any) -> Any:
    return NativeValue(value)


@box(Borrowed)
def hand_back(type_: Borrowed, value: Any, boxing: Any) -> Any:
    boxing.pyapi.incref(value)
    return value


@box(Sealed)
def box_sealed(type_: Sealed, value: Any, boxing: Any) -> Any:
    contents = boxing.builder.extract_value(value, 0)
    memory = ListInstance(boxing.context, boxing.builder, type_.contents, contents).meminfo
    return boxing.pyapi.nrt_meminfo_as_pyobject(memory)


@unbox(Sealed)
def unbox_sealed(type_: Sealed, value: Any, boxing: Any) -> Any:
    context, builder = boxing.context, boxing.builder
    contents = context.make_helper(builder, type_.contents)
    contents.meminfo = boxing.pyapi.nrt_meminfo_from_pyobject(value)
    sealed = context.make_helper(builder, type_)
    sealed.contents = contents._getvalue()
    return NativeValue(sealed._getvalue())


@intrinsic
def seal(typing: Any, contents: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        sealed = context.make_helper(builder, signature.return_type)
        sealed.contents = args[0]
        context.nrt.incref(builder, contents, args[0])
        return sealed._getvalue()

    return Sealed(contents)(contents), generate


@intrinsic
def unseal(typing: Any, sealed: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        context.nrt.incref(builder, sealed, args[0])
        return builder.extract_value(args[0], 0)

    return sealed.contents(sealed), generate


@intrinsic
def in_python(typing: Any, function: Any, operands: Any) -> Any:
    """`function(*operands)`, with the GIL held. What it raises passes through the kernel."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        python = context.get_python_api(builder)
        lock = python.gil_ensure()

        def leave_if(failed: Any) -> None:
            with cgutils.if_unlikely(builder, failed):
                python.gil_release(lock)
                context.call_conv.return_exc(builder)

        # Boxing takes over a reference.
        context.nrt.incref(builder, operands, args[1])
        # Only arrays and lists need the environment, which a part does not have.
        is_plain = all(isinstance(x, (types.Number, types.Boolean, Borrowed)) for x in operands)
        environment = None if is_plain else context.get_env_manager(builder)
        boxed = python.from_native_value(operands, args[1], environment)
        returned = python.call(args[0], boxed)
        python.decref(boxed)
        leave_if(cgutils.is_null(builder, returned))
        result = python.to_native_value(arriving(function.result), returned)
        python.decref(returned)
        leave_if(result.is_error)
        python.gil_release(lock)
        return result.value

    return function.result(function, types.unliteral(operands)), generate


@intrinsic(prefer_literal=True)
def list_of(typing: Any, dtype: Any, rank: Any) -> Any:
    """An empty list, for contiguous arrays of this rank, or for numbers if it is None.

    A negative rank stands for tuples of so many numbers.
    """
    item = dtype.instance_type
    if rank != types.none and rank.literal_value < 0:
        item = types.UniTuple(item, -rank.literal_value)
    elif rank != types.none:
        item = types.Array(item, rank.literal_value, "C")
    result = types.List(item)

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return ListInstance.allocate(context, builder, result, 0).value

    return result(dtype, rank), generate

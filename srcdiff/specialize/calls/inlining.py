"""Inline a Python function: bind its parameters, run its body in a new frame, take its result."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Hashable
from dataclasses import replace
from functools import partial
from types import CodeType, FunctionType
from typing import Any

from srcdiff.errors import UnsupportedError
from srcdiff.externals.paths import UNPICKLED, Path, Step
from srcdiff.frontend import surface as s
from srcdiff.frontend.lower import lower
from srcdiff.ir import walk
from srcdiff.ir.nodes import FUNCTION_NAME, NOTHING, Args, Const, Keywords, Pack, Value, Var
from srcdiff.rules import policy
from srcdiff.runtime.origins import is_library_function, origin_in
from srcdiff.specialize.calls import recursion, sizes
from srcdiff.specialize.control import sequences, variables
from srcdiff.specialize.iterators import iteration
from srcdiff.specialize.state import Context, Unreachable, values as v
from srcdiff.specialize.state.values import Closure, Frame

#: Calls in the source may be inlined this many times more than once each. After that they are
#: bound at run time, so that size follows the source and not the number of paths through it.
SPARE_INLININGS = 600
#: How deep functions that share their code are inlined into each other.
MOST_NESTED = 8
#: Calls further in are bound at run time, since Python takes 100 nested blocks, and 20 loops.
DEEPEST_BLOCK, DEEPEST_LOOP = 75, 16
#: Gives the default of a positional parameter by its offset from the end, or of a keyword by name.
Defaults = Callable[[int | str], Value | None]


def can_inline(
    ctx: Context, code: CodeType, module_globals: dict[str, Any], identity: Hashable
) -> bool:
    running = [frame for frame in dict.fromkeys(ctx.frames) if frame.code is code]
    is_definition = origin_in(module_globals) == "definition"
    # A definition such as `sum` is entered again by its callbacks, which is no recursion.
    recurses = any(frame.identity == identity for frame in running) and not is_definition
    is_fed = code in ctx.externals.call.taping.generators
    if (
        recurses
        or len(running) > MOST_NESTED
        or (not is_fed and policy.obstacle(code, module_globals))
    ):
        return False
    if code in ctx.facts.taped:
        return False
    if is_definition:
        return True
    if ctx.depth >= DEEPEST_BLOCK or ctx.loop_depth >= DEEPEST_LOOP:
        return False
    places = ctx.inlined.setdefault((code, ctx.position[1]), set())
    here = ctx.position, ctx.ordinal
    if places and here not in places:
        if ctx.repeated_inlinings >= SPARE_INLININGS:
            return False
        ctx.repeated_inlinings += 1
    places.add(here)
    return True


def bind(
    ctx: Context,
    code: CodeType,
    module_globals: dict[str, Any],
    args: Args,
    kwargs: Keywords,
    default: Defaults,
) -> Keywords:
    count, names = code.co_argcount, iter(code.co_varnames)
    positional = [next(names) for _ in range(count)]
    keyword_only = [next(names) for _ in range(code.co_kwonlyargcount)]
    bound = dict(zip(positional, args, strict=False))
    if code.co_flags & inspect.CO_VARARGS:
        bound[next(names)] = walk.pack(*args[count:])
    elif len(args) > count:
        ctx.throw(
            TypeError, f"{code.co_name}() takes {count} positional arguments, not {len(args)}"
        )
    extra, by_name = {}, positional[code.co_posonlyargcount :] + keyword_only
    for name, value in kwargs.items():
        if name not in by_name:
            extra[name] = value
        elif bound.setdefault(name, value) is not value or name in positional[: len(args)]:
            ctx.throw(TypeError, f"{code.co_name}() got multiple values for argument '{name}'")
    if code.co_flags & inspect.CO_VARKEYWORDS:
        bound[next(names)] = sequences.new_dict(ctx, [(Const(k), x) for k, x in extra.items()])
    elif extra and origin_in(module_globals) == "definition":
        cause = f"`{code.co_name}` has no rule for the keyword `{min(extra)}`."
        ctx.refuse(UnsupportedError(cause, "Leave it out, or give the function a rule."))
    elif extra:
        ctx.throw(TypeError, f"{code.co_name}() got an unexpected keyword argument '{min(extra)}'")
    keys: list[int | str] = [*range(-count, 0), *keyword_only]
    for name, key in zip(positional + keyword_only, keys, strict=True):
        if name not in bound:
            message = f"{code.co_name}() missing a required argument: '{name}'"
            bound[name] = default(key) or ctx.throw(TypeError, message)
    return bound


def run_frame(ctx: Context, frame: Frame, bound: Keywords) -> Value:
    if frame.key in ctx.facts.recursive:
        return recursion.RecursionBuilder(ctx, frame).emit(bound, partial(run_body, ctx))
    if not frame.code.co_flags & inspect.CO_GENERATOR:
        return run_body(ctx, frame, bound)

    # The generator runs later. Stored in the environment, its arguments survive branch merges.
    ctx.env[frame.key] = walk.mapping(bound)

    def feed(sink: Value) -> None:
        given = ctx.read(frame.key)
        assert isinstance(given, Pack)
        run_body(ctx, replace(frame, key=ctx.site()), walk.entries(given) | {s.SINK: sink})

    return iteration.generator(ctx, v.Thunk(feed))


def run_body(ctx: Context, frame: Frame, bound: Keywords) -> Value:
    definition, where = lower(frame.code, frame.globals), ctx.where
    if where and not frame.internal:
        ctx.calls.append((where, frame.code))
    if not frame.internal:
        frame.caller, frame.depth = where, ctx.depth
        frame.has_arrays = not all(sizes.is_light(ctx, value) for value in bound.values())
        ctx.externals.call.taping.inlined[frame.code] = None
    if ctx.frames and not ctx.generated:
        # The first operand, after any `self`, may also be a global.
        given = [each for each in bound.values() if isinstance(each, Var)]
        first = [x for x in given[:1] if walk.numeric(x) and x in ctx.externals.lifted.values()]
        users = (each.hint for each in given if each.named or each in first)
        frame.subject = next(users, "") or ctx.frames[-1].subject * ctx.frames[-1].internal
    ctx.frames.append(frame)
    try:
        with ctx.at(frame.key):
            variables.make_cells(ctx, frame, definition.captured)
            for name, value in bound.items():
                if not (frame.internal or ctx.generated):
                    variables.suggest_name(value, name)
                variables.store(ctx, s.Name(name), value)
            ctx.run(definition.body)
            if (frame.key, s.RESULT) not in ctx.env:
                raise Unreachable
            result = ctx.read((frame.key, s.RESULT))
    finally:
        ctx.frames.pop()
        ctx.where = where
    for key in () if frame.outlives_call else frame.locals:
        ctx.env.pop(key, None)
    if not frame.internal and frame.code.co_name.isidentifier():
        name = frame.code.co_name.strip("_") if ctx.frames else "value"
        variables.suggest_name(result, name, weight=FUNCTION_NAME)
    return result


def frame_for(ctx: Context, function: FunctionType, path: Path | None = None) -> Frame:
    """A frame for an existing function, which is found at `path`."""
    code, cells = function.__code__, (path or Path.of(function)).attribute("__closure__")
    internal = is_library_function(function)
    frame = Frame(ctx.site(), code, function.__globals__, {}, id(function), internal)
    if path and UNPICKLED in frame.globals:
        frame.globals_path = path.attribute("__globals__")
        if path.root.step is Step.ARGUMENT:
            # A path through an argument would make the globals count as part of that argument.
            ctx.pinned_globals(frame)
            frame.globals_path = None
    for position, name in enumerate(code.co_freevars):
        frame.captures[name] = partial(fetch_cell, ctx, cells.item(position), name)
    return frame


def fetch_cell(ctx: Context, path: Path, name: str) -> Value:
    return ctx.externals.fetch(path, f"{name}_cell") or NOTHING


def inline_bound(ctx: Context, function: FunctionType, bound: Keywords) -> Value:
    """Inline one of srcdiff's own definitions."""
    return run_frame(ctx, frame_for(ctx, function), with_dicts(ctx, bound))


def with_dicts(ctx: Context, bound: Keywords) -> Keywords:
    """Bound parameters, with a dict of its own for the one that takes other keywords."""
    bound = dict(bound)
    for name, value in bound.items():
        if isinstance(value, Pack) and value.cls is dict:
            pairs = [(Const(key), item) for key, item in walk.entries(value).items()]
            bound[name] = sequences.new_dict(ctx, pairs)
    return bound


def inline_object(
    ctx: Context, function: FunctionType, args: Args, kwargs: Keywords
) -> Value | None:
    """Inline a function that is a constant of the program. None if it cannot be inlined."""
    path = Path.of(function)
    if not is_library_function(function):
        ctx.externals.guard(path.attribute("__code__"))
    return inline_external(ctx, function, path, args, kwargs)


def inline_external(
    ctx: Context, function: FunctionType, path: Path, args: Args, kwargs: Keywords
) -> Value | None:
    code = function.__code__
    # An inherited method that meets another class of object is not recursing.
    is_method = args and code.co_varnames[:1] == ("self",)
    identity = id(function), ctx.class_of(args[0]) if is_method else None
    # Guards tell functions apart by their code alone, so one with a state must have one path too.
    has_state = function.__closure__ or UNPICKLED in function.__globals__
    recurse = recursion.caller_of(ctx, code, identity, path if has_state else None)
    if not (recurse or can_inline(ctx, code, function.__globals__, identity)):
        return None

    def default(key: int | str) -> Value | None:
        by_name = isinstance(key, str)
        holder = path.attribute("__kwdefaults__" if by_name else "__defaults__")
        (value,) = holder.item(key).take(getattr(function, str(holder.key)))
        if is_literal(value) and "<" not in code.co_qualname:
            # A plain `def` keeps its defaults, so they can steer the compiler.
            if not is_library_function(function):
                ctx.externals.guard(Path(holder.item(key), Step.VALUE))
            return walk.literal(value)
        name = key if isinstance(key, str) else code.co_varnames[code.co_argcount + key]
        return ctx.externals.fetch(holder.item(key), name)

    bound = bind(ctx, code, function.__globals__, args, kwargs, default)
    if recurse:
        return recurse(bound)
    frame = frame_for(ctx, function, path)
    frame.identity, frame.path = identity, path
    return run_frame(ctx, frame, bound)


def is_literal(value: object) -> bool:
    if type(value) is tuple:
        return all(map(is_literal, value))
    return value is None or (type(value) in (bool, int, float, complex, str) and value == value)


def inline_closure(ctx: Context, closure: Closure, args: Args, kwargs: Keywords) -> Value | None:
    definer = closure.definer
    recurse = recursion.caller_of(ctx, closure.code, closure)
    if not (recurse or can_inline(ctx, closure.code, definer.globals, closure)):
        return None

    def default(key: int | str) -> Value | None:
        held = ctx.read(closure.site)
        assert isinstance(held, Pack)
        positional, by_name = held.items
        assert isinstance(positional, Pack) and isinstance(by_name, Pack)
        if isinstance(key, str):
            return walk.entries(by_name).get(key)
        return positional.items[key] if -key <= len(positional.items) else None

    if recurse:
        return recurse(bind(ctx, closure.code, definer.globals, args, kwargs, default))
    frame = Frame(ctx.site(), closure.code, definer.globals, closure.captures, closure)
    frame.internal = definer.internal
    frame.derivatives, frame.outputs = definer.derivatives, definer.outputs
    frame.globals_path = definer.globals_path
    return run_frame(ctx, frame, bind(ctx, closure.code, definer.globals, args, kwargs, default))

"""Run the surface tree abstractly, emitting the core as it goes."""

from __future__ import annotations

import operator
from functools import partial
from typing import Any

from srcdiff.building import algebra
from srcdiff.errors import SrcdiffError, UnsupportedError
from srcdiff.frontend import surface as s
from srcdiff.ir import syntax, types as t, walk
from srcdiff.ir.nodes import FALSE, NOTHING, UNBOUND, Const, Effect, Method, Pack, Value, Var, Zero
from srcdiff.ops import is_basic, record_of
from srcdiff.rules.refusals import unreadable_derivative
from srcdiff.rules.templates import derivative_name
from srcdiff.runtime import language
from srcdiff.specialize import dispatch, higher_orders, prelude, try_with
from srcdiff.specialize.control import backtracking, choices, merging, peeling, sequences, variables
from srcdiff.specialize.control.carrying import LoopBuilder
from srcdiff.specialize.data import arrays, functions, objects
from srcdiff.specialize.iterators import iteration, starring
from srcdiff.specialize.library import primitives
from srcdiff.specialize.state import Context, Unreachable, values as v


class Interpreter(Context):
    def call(self, callee: Value, *args: Value, **kwargs: Value) -> Value:
        return dispatch.call(self, callee, args, kwargs)

    def zeros(self, like: Value | None) -> Value:
        return algebra.zeros(self, like)

    def run(self, body: list[s.Stmt]) -> None:
        backtracking.run_block(self, body, self.run_statement)

    def run_statement(self, stmt: s.Stmt) -> None:
        if stmt.where and not self.frames[-1].internal:
            self.where = stmt.where
        with self.at(self.position[0], stmt):
            self.execute(stmt)

    def execute(self, stmt: s.Stmt) -> None:
        match stmt:
            case s.Assign():
                wanted = [target for target in stmt.targets if self.is_wanted(target)]
                if wanted or not stmt.targets:
                    value = self.evaluate(stmt.value)
                    for target in wanted:
                        self.assign(target, value)
            case s.If():
                test = self.evaluate(stmt.test)
                merging.branch(
                    self, test, *(partial(self.run, x) for x in (stmt.then, stmt.otherwise))
                )
            case s.Augment():
                self.augment(stmt)
            case s.Loop():
                self.loop(stmt)
            case s.Raise():
                operands = [stmt.exception, *([stmt.cause] if stmt.cause else [])]
                self.is_leaving = not (self.attempts or self.bound_at_run_time)
                try:
                    error, *cause = [self.reify(self.evaluate(each)) for each in operands]
                finally:
                    self.is_leaving = False
                in_rule = self.generated or self.frames[-1].internal
                if in_rule and issubclass(self.class_of(error) or object, SrcdiffError):
                    # This gives a rule's own refusal the user's line.
                    self.emit(language.refuse, (error,), effect=Effect.VISIBLE)
                    raise Unreachable
                self.raise_(error, *cause)
            case s.Attempt():
                self.attempts += 1
                try:
                    try_with.attempt(self, stmt)
                finally:
                    self.attempts -= 1
            case s.With():
                try_with.managed(self, stmt)
            case s.Delete():
                self.delete(stmt.target)
            case s.Forget():
                variables.store(self, stmt.name, UNBOUND)
            case s.Renew():
                variables.renew(self, stmt.names)
            case s.Unsupported():
                self.refuse(UnsupportedError(f"srcdiff cannot compile {stmt.construct}."))

    def output_key(self, target: s.Expr) -> v.Key | None:
        """In a template, the key of the derivative that `d[name]` names."""
        frame = self.frames[-1]
        if frame.derivatives is None or not isinstance(target, s.Index):
            return None
        name = derivative_name(target)
        return name and frame.outputs.get(name, "")

    def is_wanted(self, target: s.Expr) -> bool:
        return self.output_key(target) != ""

    def assign(self, target: s.Expr, value: Value) -> None:
        if (key := self.output_key(target)) is not None:
            if key:
                self.env[key] = algebra.total(self, self.read(key), value)
            return
        match target:
            case s.Name():
                frame = self.frames[-1]
                value = higher_orders.with_known_type(self, target.id, value)
                if target.id == s.RESULT and [f for f in self.frames if not f.internal] == [frame]:
                    self.returned_at = self.where
                # A template's `y = x` must not rename the user's variable `x`.
                origin = walk.origin(value)
                is_own = not self.generated or (origin and origin.generated)
                if is_own and not target.id.startswith("$"):
                    variables.name_variable(self, value, target.id.partition(".")[0])
                variables.store(self, target, value)
            case s.Attribute():
                owner = self.evaluate(target.owner)
                if isinstance(owner, v.Closure) and not target.name.startswith("__"):
                    functions.set_attribute(self, owner, target.name, value)
                else:
                    objects.set_attribute(self, owner, target.name, value)
            case s.Index():
                owner = self.evaluate(target.owner)
                self.apply(operator.setitem, owner, self.evaluate(target.index), value)
            case s.Display():
                stars = [i for i, item in enumerate(target.items) if isinstance(item, s.Star)]
                parts = self.unpack(value, len(target.items), stars[0] if stars else None)
                for item, part in zip(target.items, parts, strict=True):
                    self.assign(item.value if isinstance(item, s.Star) else item, part)

    def unpack(self, value: Value, count: int, star: int | None) -> list[Value]:
        before = count if star is None else star
        after = count - before - (star is not None)
        if isinstance(value, Zero):
            return [value] * count
        if choices.has_union(value):
            whole = choices.by_option(
                self, (value,), lambda one: walk.pack(*self.unpack(one[0], count, star))
            )
            assert isinstance(whole, Pack)
            return list(whole.items)
        cls = self.class_of(value)
        if primitives.is_unknown(value) and isinstance(value, Var) and star is None:
            # Python's own unpacking checks the count, and only moves references.
            items = iteration.items_of_unknown(self, value).iterable
            type_ = t.TupleOf(tuple, (t.UNKNOWN,) * count)
            loaded = self.emit_load(syntax.identity, (items,), type_, Effect.VISIBLE)
            return list(walk.leaves(loaded))
        if not walk.numeric(value) and not (cls and issubclass(cls, (tuple, list))):
            value = self.apply(list, value)
        self.apply(prelude.unpack, value, Const(before), Const(star is not None), Const(after))
        parts = [self.apply(operator.getitem, value, Const(i)) for i in range(before)]
        if star is not None:
            middle = Pack(slice, (Const(before), Const(-after or None), NOTHING))
            parts.append(self.apply(list, self.apply(operator.getitem, value, middle)))
        return parts + [self.apply(operator.getitem, value, Const(i)) for i in range(-after, 0)]

    def augment(self, stmt: s.Augment) -> None:
        target, plain = stmt.target, record_of(stmt.function).updates_by
        if (key := self.output_key(target)) is not None:
            if key:
                self.env[key] = self.apply(plain, self.read(key), self.evaluate(stmt.value))
        elif isinstance(target, s.Attribute):
            owner = self.evaluate(target.owner)
            old = objects.get_attribute(self, owner, target.name)
            new = self.apply(stmt.function, old, self.evaluate(stmt.value))
            # `obj.a += x` on an array needs no store, unless a property must see it.
            cls = self.class_of(owner)
            if new is not old or isinstance(getattr(cls, target.name, None), property):
                objects.set_attribute(self, owner, target.name, new)
        elif isinstance(target, s.Index):
            self.augment_item(self.evaluate(target.owner), self.evaluate(target.index), stmt)
        else:
            old = self.evaluate(target)
            self.assign(target, self.apply(stmt.function, old, self.evaluate(stmt.value)))

    def augment_item(self, owner: Value, index: Value, stmt: s.Augment) -> None:
        old, plain = self.apply(operator.getitem, owner, index), record_of(stmt.function).updates_by
        start = len(self.block.body)
        value = self.evaluate(stmt.value)
        if not walk.numeric(owner):
            new = self.apply(stmt.function, old, value)
            if new is not old or self.class_of(owner) not in (list, dict):
                self.apply(operator.setitem, owner, index, new)
            return
        index = arrays.index_operand(self, index)
        undisturbed = walk.regions(owner).isdisjoint(walk.written(self.block.body[start:]))
        if plain in syntax.AS_UPDATE and walk.numeric(value) and is_basic(index) and undisturbed:
            arrays.store(self, owner, index, value, syntax.AS_UPDATE[plain])
        else:
            self.apply(operator.setitem, owner, index, self.apply(plain, old, value))

    def delete(self, target: s.Expr) -> None:
        match target:
            case s.Name():
                variables.delete(self, target)
            case s.Index():
                self.apply(operator.delitem, *map(self.evaluate, (target.owner, target.index)))
            case s.Attribute():
                self.apply(delattr, self.evaluate(target.owner), Const(target.name))
            case s.Display():
                for item in target.items:
                    self.delete(item)

    def loop(self, stmt: s.Loop) -> None:
        def stop() -> Value:
            return self.evaluate(stmt.stop) if stmt.stop else FALSE

        def trip(item: Value) -> None:
            assert stmt.target
            self.where = where
            self.assign(stmt.target, item)
            self.run(stmt.body)

        where = self.where
        if stmt.target:
            iteration.iterate(self, self.evaluate(stmt.source), trip, stop)
            return

        def test() -> Value:
            self.where = where
            return self.apply(operator.truth, self.evaluate(stmt.source))

        def trip_then_test() -> Value:
            self.run(stmt.body)
            done = self.apply(operator.truth, stop())
            if not isinstance(stmt.source, s.Literal):
                self.env[running] = merging.branch(self, done, lambda: FALSE, test)
                return FALSE
            return done

        def trips(site: int, spare: int) -> None:
            runs = self.read(running)
            if site in self.facts.peeled:
                peeling.require_a_trip(self, runs)
                with self.at((site, "first")):
                    done = trip_then_test()
                self.where = where
                merging.branch(self, done, lambda: None, partial(trips, self.site(), spare - 1))
            elif walk.constant(runs) != (False,):
                certain = isinstance(runs, Const)
                LoopBuilder(self, site, spare > 0).emit(None, running, trip_then_test, certain)

        site = self.site()
        running = (site, "$running")
        self.env[running] = test()
        trips(site, peeling.MOST_TRIPS)
        del self.env[running]

    def evaluate(self, expr: s.Expr) -> Value:
        if isinstance(expr, s.Literal):
            return walk.literal(expr.value)
        where, position, ordinal = self.where, self.position, self.ordinal
        if expr.where and not self.frames[-1].internal:
            self.where = expr.where
        # `self.at`, written out: here a context manager costs a tenth of the compile time.
        self.position, self.ordinal = (position[0], expr), 0
        try:
            value = self.value_of(expr)
        finally:
            self.position, self.ordinal = position, ordinal
        self.where = where
        return value

    def value_of(self, expr: s.Expr) -> Value:
        match expr:
            case s.Name():
                return variables.load(self, expr)
            case s.Apply():
                return self.applied(expr)
            case s.Attribute():
                owner = self.evaluate(expr.owner)
                own = functions.attribute(self, owner, expr.name)
                return own or objects.get_attribute(self, owner, expr.name)
            case s.Index():
                derivatives = self.frames[-1].derivatives
                if derivatives is not None and (name := derivative_name(expr)):
                    return self.derivative(name, derivatives)
                return self.apply(
                    operator.getitem, self.evaluate(expr.owner), self.evaluate(expr.index)
                )
            case s.Display():
                return self.display(expr.cls, expr.items)
            case s.DictDisplay():
                return self.dictionary(expr.pairs)
            case s.Choice():
                test = self.evaluate(expr.test)
                sides = (partial(self.evaluate, side) for side in (expr.then, expr.otherwise))
                return merging.branch(self, test, *sides)
            case s.Do():
                self.run(expr.body)
                return self.evaluate(expr.value)
            case s.Generator():
                return self.generator(expr)
        assert isinstance(expr, s.MakeFunction)
        return self.closure(expr)

    def derivative(self, name: str, derivatives: dict[str, v.Key]) -> Value:
        key = derivatives.get(name) or self.frames[-1].outputs.get(name)
        if key is None:
            raise unreadable_derivative(name, self.where)
        return self.read(key)

    def display(self, cls: type, items: list[s.Expr]) -> Value:
        if not any(isinstance(item, s.Star) for item in items):
            values = [self.evaluate(item) for item in items]
            is_pack = cls in (tuple, slice)
            return Pack(cls, tuple(values)) if is_pack else sequences.new_list(self, values, cls)
        made = sequences.new_list(self, [])
        for item in items:
            if isinstance(item, s.Star):
                self.apply(prelude.extend, made, self.evaluate(item.value))
            else:
                self.apply(list.append, made, self.evaluate(item))
        return made if cls is list else self.apply(cls, made)

    def dictionary(self, pairs: list[tuple[s.Expr | None, s.Expr]]) -> Value:
        made = sequences.new_dict(self, [])
        for key, value in pairs:
            if key is None:
                self.apply(prelude.update, made, starring.by_keys(self, self.evaluate(value)))
            else:
                self.apply(operator.setitem, made, self.evaluate(key), self.evaluate(value))
        return made

    def applied(self, expr: s.Apply) -> Value:
        receiver: tuple[Value, ...] = ()
        if isinstance(expr.callee, s.Attribute):
            owner = self.evaluate(expr.callee.owner)
            is_open = isinstance(getattr(owner, "type", None), (t.Unknown, t.Either))
            if is_open or isinstance(owner, (v.Sink, Zero)):
                callee: Value = Const(Method(expr.callee.name))
                receiver = (owner,)
            else:
                callee = objects.get_attribute(self, owner, expr.callee.name)
        else:
            callee = self.evaluate(expr.callee)
        stars = [i for i, arg in enumerate(expr.args) if isinstance(arg, s.Star)]
        if stars or any(name is None for name, _ in expr.keywords):
            args = sequences.new_list(self, list(receiver))
            spare = starring.spare_parameters(self, callee, expr) if not receiver else None
            for arg in expr.args:
                if isinstance(arg, s.Star):
                    items = starring.spread(self, self.evaluate(arg.value), spare)
                    self.apply(prelude.extend, args, items)
                else:
                    self.apply(list.append, args, self.evaluate(arg))
            named = [(s.Literal(name) if name else None, value) for name, value in expr.keywords]
            positional = self.apply(tuple, args)
            return self.apply(language.splat, callee, positional, self.dictionary(list(named)))
        operands = [self.evaluate(arg) for arg in expr.args]
        kwargs = {name or "": self.evaluate(value) for name, value in expr.keywords}
        return dispatch.call(self, callee, (*receiver, *operands), kwargs)

    def generator(self, expr: s.Generator) -> Value:
        self.run(expr.start)
        frame = self.frames[-1]
        frame.outlives_call = True

        def feed(sink: Value) -> None:
            with self.at(self.site()):
                variables.store(self, expr.sink, sink)
                self.run(expr.loops)
                del self.env[frame.key, expr.sink.id]

        return iteration.generator(self, v.Thunk(partial(self.in_frames, [frame], feed)))

    def closure(self, expr: s.MakeFunction) -> Value:
        frame, site = self.frames[-1], self.site()
        frame.outlives_call = True
        defaults = walk.pack(*map(self.evaluate, expr.defaults))
        by_name = {name: self.evaluate(value) for name, value in expr.keyword_defaults.items()}
        self.env[site] = walk.pack(defaults, walk.mapping(by_name))
        captures: dict[str, Any] = {}
        for name, capture in zip(expr.code.co_freevars, expr.captures, strict=True):
            if capture.scope is s.Scope.FREE:
                captures[name] = frame.captures[capture.id]
            elif cell := frame.cells.get(capture.id):
                captures[name] = lambda cell=cell: cell
            else:
                captures[name] = frame.key_of(capture.id)
        return v.Closure(site, expr.code, frame, captures)

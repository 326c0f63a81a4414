"""Turn the surface tree into the core, for given kinds of arguments.

The specialiser runs a function abstractly. It inlines callees, keeps tuples, lists, dicts, objects
and closures as compile-time structures until something needs the real thing, and emits one typed
operation for everything else. `interpreter` walks the tree, and `dispatch` decides each call.

The driver starts from `emitters.Specialiser`. Transforms see only `building.emitter.Emitter`.
"""

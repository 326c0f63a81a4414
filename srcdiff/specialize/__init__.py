"""Turn the surface tree into the core, for given kinds of arguments.

The specialiser runs a function abstractly. It inlines callees, keeps tuples, lists, dicts, objects
and closures as compile-time structures for as long as nothing needs the real thing, and emits one
typed operation for everything else.
"""

"""Differentiation at run time, with the compiler's rules, for code that cannot be compiled.

`engine` runs a whole transform, `bridge` one taped call inside compiled code, and `recorders` has
the public classes. Imports run one way: these, `recorders`, `hooks`, `watched`, `bytecode`.
"""

__origin__ = "machinery"

"""What is known about derivatives, for both the compiler and the tape.

`registry` holds the rules, `policy` decides what a call gets, and `binding` and `templates` match a
call to a rule. `coverage` and `table` report on what is missing.
"""

__origin__ = "machinery"

"""How the compiler refers to values from outside a function: arguments, globals and cells.

`paths` says how each is reached and what kind it is, which together make a guard. `calls`
describes the call that is being compiled. Other packages may use both.
"""

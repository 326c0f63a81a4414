"""What the tests share: the `@case` decorator, the finite-difference oracle and the checks."""

"""Functions that fold any iterable, whatever its items."""

import math

from srcdiff.rules.registry import composite


@composite(math.prod)
def prod(items, /, *, start=1):
    product = start
    for item in items:
        product = product * item
    return product

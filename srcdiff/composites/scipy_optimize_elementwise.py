"""Many roots at once."""

from scipy.optimize import elementwise

from srcdiff.composites.solvers import roots
from srcdiff.rules.registry import composite


@composite(elementwise.find_root)
def find_root(f, init, /, *, args=(), **options):
    return roots.find_root(elementwise.find_root, f, init, args, options)

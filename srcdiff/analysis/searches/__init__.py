"""Find searches: loops whose answer depends on `wrt` only through the outcomes of comparisons.

Along the path taken, a bisection's answer has slope 0, or that of its first bracket. `graph` puts
the core in `terms`, a form without memory. `samples` runs those on made-up numbers, `recognition`
finds the searches, and `consequences` says whether the wrong slope would reach the result.
"""

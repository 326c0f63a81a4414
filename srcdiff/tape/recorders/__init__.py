"""`Tape` (in `reverse`) and `ForwardAccumulator` (in `forward`), which other packages may use.

A recorder is told of each operation on a watched value. It finds the rule (`rules`), makes its
template runnable (`templates`), and tags the result with a node or a tangent.
"""

"""Reverse-mode templates, a file for each family. An elementwise one gives both modes.

Importing a file registers its rules, which `RULES.load` does. A file named `scipy_x` waits until
`scipy.x` has been imported. Other packages ask the registry, but tangents, composites and
`transform/spectral` may call the plain helpers here, such as those of `axes.py`.
"""

__origin__ = "definition"

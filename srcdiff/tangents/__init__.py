"""Forward-mode templates, for the functions of `adjoints/` that are not elementwise.

A file has the name of its family there, and shares its helpers. Families that need no template
are declared in `linear.py`. Other packages ask the registry, and import nothing from here.
"""

__origin__ = "definition"

"""Write a derivative as a module that runs without srcdiff. Others use only `module.export`.

`kind_checks` writes the module's checks, and `preamble` its imports, constants and copied helpers.
"""

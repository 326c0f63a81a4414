"""From the core to Python text, and from that text to something that runs.

The driver calls `idioms`, `spelling.respell`, `repeating`, `printer.print_module` and
`loader.load`, in that order. Others may also use `highlighting`, and helpers for names and quoting.
"""

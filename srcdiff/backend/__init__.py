"""From the core to Python text, and from that text to something that runs.

The driver calls `idioms`, `spelling.respell`, `repeating`, `printer.print_module` and `loader.load`,
in that order. Other packages may also use `highlighting`, and the helpers for names and quoting.
"""

"""Forward and reverse mode, core to core. They know control flow and memory, but no calculus."""

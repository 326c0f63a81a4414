"""The registry of rules, and how a call binds to one."""

__origin__ = "machinery"

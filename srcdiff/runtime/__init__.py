"""What generated code calls. It imports only NumPy and the errors."""

__origin__ = "helper"

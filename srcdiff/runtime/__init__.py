"""What generated code calls. It imports only NumPy and the errors."""

"""What one pass of the specialiser knows, and what it hands on to the next."""

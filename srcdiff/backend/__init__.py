"""From the core to text, and from text to something that runs."""

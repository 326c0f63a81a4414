"""Variables, and how their values merge after a branch and around a loop."""

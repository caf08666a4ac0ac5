"""The cast: who is in it, and what they look like."""

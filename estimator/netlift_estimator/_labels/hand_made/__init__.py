"""Gives hand-made spans what the decorators would have recorded, and names their mistakes."""

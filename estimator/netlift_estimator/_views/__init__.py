"""Results for a terminal, a page, JSON and CSV."""

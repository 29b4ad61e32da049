"""Opens a source and runs the stages from sessions to a report."""

"""`netlift import`: sessions to outgoing spans."""

"""Sessions, turns and tool calls as spans."""

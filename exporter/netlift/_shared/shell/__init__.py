"""What a tool call did: its programs, its exit code and whose fault a failure was."""

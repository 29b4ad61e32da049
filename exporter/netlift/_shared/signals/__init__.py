"""What a user's message says about the agent's work, read inside the agent's process."""

"""The demos' scripted agents and simulated users."""

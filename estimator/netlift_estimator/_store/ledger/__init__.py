"""The sessions that a service has read, kept in its data folder for longer than their spans."""

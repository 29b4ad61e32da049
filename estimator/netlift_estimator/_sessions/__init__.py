"""Groups what readers found into sessions, and counts each piece of work once."""

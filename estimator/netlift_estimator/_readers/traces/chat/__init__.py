"""What the instrumentations of chat models share: histories, tool results, and the turns in them."""

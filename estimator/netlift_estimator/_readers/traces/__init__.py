"""What each instrumentation means by its spans' attributes."""

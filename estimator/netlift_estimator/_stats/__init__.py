"""The statistics: arrays in, estimates out, no I/O."""

"""The types that pass between netlift's parts."""

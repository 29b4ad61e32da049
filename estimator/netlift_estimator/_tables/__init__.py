"""Reads tables: CSV, TSV, Parquet and DataFrames."""

"""The data folder and its ledger of sessions."""

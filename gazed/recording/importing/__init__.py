"""Data that exists already, made into a recording by the live pipeline and session."""

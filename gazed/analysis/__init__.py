"""The measures and tables of a recording. Each is defined here, once."""

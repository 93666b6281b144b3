"""Files: calibrations, sample tables and recordings."""

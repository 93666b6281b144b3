"""Files: calibrations, sample tables, recordings and their exports."""

"""Eye and scene cameras, each read in a child process."""

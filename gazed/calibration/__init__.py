"""From targets and samples to a checked mapper. Pure: no sockets, clocks or files."""

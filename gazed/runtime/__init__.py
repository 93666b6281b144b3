"""What the operating system and the installation provide: processes, plug-ins and time limits."""

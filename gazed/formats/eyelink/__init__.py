"""EyeLink's ASC files, as SR Research's edf2asc writes them, with Data Viewer's messages."""

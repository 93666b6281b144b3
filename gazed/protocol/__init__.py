"""What clients say and hear: commands, their checking, and results."""

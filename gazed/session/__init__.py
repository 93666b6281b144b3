"""The one account of a session, for live use and every reader: facts, and the state they give."""

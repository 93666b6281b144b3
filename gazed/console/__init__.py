"""The operator's page, the target page and the WebSocket: a client of the daemon, run apart."""

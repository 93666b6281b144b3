"""The asyncio shell that joins a source, the core and the outputs."""

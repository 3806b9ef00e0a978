"""How a stored study knows its model again."""

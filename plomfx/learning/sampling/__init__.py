"""The reduced ISDE, whose chains are the learned rows."""

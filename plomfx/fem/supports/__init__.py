"""What holds a body, and what it exerts on it."""

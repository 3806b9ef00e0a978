"""An external program as a simulator."""

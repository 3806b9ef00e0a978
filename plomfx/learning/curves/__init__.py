"""The law of whole curves and fields, given some inputs."""

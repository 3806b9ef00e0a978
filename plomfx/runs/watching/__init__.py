"""The files and programs that a run uses, and the folders that keep runs apart."""

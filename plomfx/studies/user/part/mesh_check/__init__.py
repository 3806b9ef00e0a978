"""The error of a part's mesh, from solving some of its runs again on finer ones."""

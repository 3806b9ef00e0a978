"""The accelerator for any mesh on one process: algebraic multigrid."""

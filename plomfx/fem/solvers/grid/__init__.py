"""The accelerator for box meshes: geometric multigrid."""

"""Where runs take place: this process, local processes, MPI ranks, or teams of ranks."""

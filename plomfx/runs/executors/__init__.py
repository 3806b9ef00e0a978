"""Where runs take place: this process, local processes, or MPI ranks."""

"""Each physics is one file: a ``Body`` that states its weak form."""

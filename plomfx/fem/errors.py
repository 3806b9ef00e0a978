"""The ways in which a solve fails."""

INDEFINITE = (
    "the stiffness matrix is not positive definite: check that every cell has a valid material, "
    "and that the supports hold the body"
)


class ConvergenceError(RuntimeError):
    """The linear solver did not reach its tolerance, so there is no solution to report."""

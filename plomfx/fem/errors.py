"""The ways in which a solve fails."""

INDEFINITE = (
    "the matrix is not positive definite: check that every cell has a valid material, that the "
    "supports hold the body, and that no part of it hangs on a single node or edge"
)


class ConvergenceError(RuntimeError):
    """The linear solver did not reach its tolerance, so there is no solution to report."""

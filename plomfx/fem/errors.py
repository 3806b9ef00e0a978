"""The ways in which a solve fails."""


class ConvergenceError(RuntimeError):
    """The linear solver did not reach its tolerance, so there is no solution to report."""

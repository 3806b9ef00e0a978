"""The ways in which a solve fails."""

from plomfx.checks import ExplainedError

ILL_CONDITIONED = (
    "Rounding hides the stiffness of a body that is thinner than about 1/100,000 of its length, "
    "or whose materials differ by more than about 10¹²"
)
INDEFINITE = (
    "the matrix is not positive definite: check that every cell has a valid material, that the "
    "supports hold the body, and that no part of it hangs on a single node or edge. "
    + ILL_CONDITIONED
)


class ConvergenceError(ExplainedError):
    """The linear solver did not reach its tolerance, so there is no solution to report."""


UNSHARED_NODES = (
    "some cells share the corners of an edge but not the node between them; merge those nodes, or "
    "check the order of the cells' nodes"
)

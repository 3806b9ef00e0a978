"""Quadrature rules that carry a coefficient, and that refuse an integral they would get wrong.

FFCx integrates whatever holds a quadrature element with that element's rule, whichever degree the
measure states or the other elements need.
"""

import functools
from collections.abc import Collection
from typing import Any

import basix
import basix.ufl
import numpy as np
import ufl
from ufl import classes
from ufl.algorithms import expand_derivatives
from ufl.algorithms.analysis import extract_type
from ufl.classes import Argument, Coefficient, CompoundDerivative

MAX_DEGREE = 30
_PRODUCTS = (classes.Product, classes.Inner, classes.Dot, classes.Outer, classes.Cross)


class Rule(basix.ufl._QuadratureElement):
    """Basix's quadrature element of this degree, or of the next whose weights are all positive.

    A negative weight would turn a stiff spot of the material into a negative stiffness.
    """

    def __init__(self, cell: basix.CellType, degree: int, dtype: Any = np.float64) -> None:
        if not isinstance(degree, int | np.integer) or not 1 <= degree <= MAX_DEGREE:
            raise ValueError(f"degree must be a whole number from 1 to {MAX_DEGREE}: {degree!r}")
        while (rule := basix.make_quadrature(cell, degree))[1].min() <= 0:
            degree += 1
        super().__init__(cell, *rule, ufl.identity_pullback, int(degree), dtype)
        self.points, self.weights = rule

    def __repr__(self) -> str:
        return f"Rule({self.cell_type.name}, degree={self.degree}, dtype={self.dtype})"

    def tabulate(self, nderivs: int, points: np.ndarray) -> Any:
        if points.shape != self.points.shape or not np.allclose(points, self.points, atol=1e-6):
            raise ValueError(
                "the coefficient has values only at its reference_points; anywhere else, use its "
                "cell_averages"
            )
        return super().tabulate(nderivs, points)

    def check(self, integral: ufl.Integral) -> None:
        """Refuse an integral that this rule does not suit."""
        if integral.integral_type() != "cell":
            raise ValueError(
                "the coefficient can be integrated only with dx; with ds or dS, use its "
                "cell_averages in place of its function"
            )
        stated = integral.metadata().get("quadrature_degree", self.degree)
        elements = _elements(integral.integrand(), Coefficient)
        for degree in {stated, *(each.degree for each in elements if each.is_quadrature)}:
            if Rule(self.cell_type, max(degree, 1), self.dtype) != self:
                raise ValueError(
                    f"one integral has rules of degree {self.degree} and {degree}; give its "
                    "coefficients the same degree, and integrate with the dx of one of them"
                )
        is_simplex = integral.ufl_domain().ufl_cell().is_simplex
        needed = degree_needed(integral.integrand(), is_simplex)
        if needed > self.degree:
            raise ValueError(
                f"a rule of degree {self.degree} is too coarse for the elements of this form, and "
                f"could make its matrix singular; give the coefficient degree={needed}"
            )


class RuleMeasure(ufl.Measure):
    """The measure dx of a rule. ``tags`` are the values in ``subdomain_data``, over all ranks."""

    def __init__(self, rule: Rule, measure: ufl.Measure, tags: Collection[int] = ()) -> None:
        self.rule, self.tags = rule, tags
        parts = measure.ufl_domain(), measure.subdomain_id(), measure.metadata()
        super().__init__("dx", *parts, measure.subdomain_data())

    def reconstruct(self, *arguments: Any, **changes: Any) -> "RuleMeasure":
        measure = super().reconstruct(*arguments, **changes)
        data = measure.subdomain_data()
        tags = self.tags if data is self.subdomain_data() else _tag_values(data)
        return RuleMeasure(self.rule, measure, tags)

    def __rmul__(self, integrand: Any) -> Any:
        form = super().__rmul__(integrand)
        for integral in () if form is NotImplemented else form.integrals():
            self.rule.check(integral)
            # DOLFINx integrates over no cell, without a word, where it does not know a tag.
            if not isinstance(tag := integral.subdomain_id(), str) and tag not in self.tags:
                remedy = f"the tags are {sorted(self.tags)}" if self.tags else "give cell_tags"
                raise ValueError(f"no cell has the tag {tag}; {remedy}")
        return form


def with_rules_stated(form: ufl.Form) -> ufl.Form:
    """Check each integral that holds a coefficient of a rule, and give it the rule's degree.

    UFL adds up the integrands that state the same degree, or none. So a term without the
    coefficient would otherwise get its rule too.
    """
    if not any(map(_rule_of, (each.ufl_element() for each in form.coefficients()))):
        return form
    integrals = []
    for integral in form.integrals():
        metadata = integral.metadata()
        for rule in set(filter(None, map(_rule_of, _elements(integral.integrand(), Coefficient)))):
            rule.check(integral)
            metadata = {**metadata, "quadrature_degree": rule.degree}
        integrals.append(integral.reconstruct(metadata=metadata))
    return ufl.Form(integrals)


def _rule_of(element: Any) -> Rule | None:
    scalar = element.sub_elements[0] if element.block_size > 1 else element
    return scalar if isinstance(scalar, Rule) else None


def _tag_values(tags: Any) -> set[int]:
    """Return the values of cell tags on all ranks. Every rank must call this."""
    if tags.dim != tags.topology.dim:
        raise ValueError(f"the tags must be of cells, not of entities of dimension {tags.dim}")
    return set().union(*tags.topology.comm.allgather(set(np.unique(tags.values).tolist())))


def degree_needed(integrand: Any, is_simplex: bool) -> int:
    """Return the degree below which the integrand's stiffness or mass matrix may lose its rank.

    That is the highest degree of any term in its test and trial functions. Without a trial
    function, it is the degree of the product of two gradients.
    """
    arguments = _elements(integrand, Argument)
    if any(each.is_quadrature for each in arguments):
        return 0
    if len(arguments) == 2:
        if extract_type(integrand, classes.CoefficientDerivative):
            integrand = expand_derivatives(integrand)
        return _degree_in_arguments(integrand, is_simplex)
    orders = [
        element.embedded_superdegree - is_simplex
        for derivative in extract_type(integrand, CompoundDerivative)
        for element in _elements(derivative, Argument if arguments else Coefficient)
    ]
    return 2 * max(orders, default=0)


def _degree_in_arguments(integrand: Any, is_simplex: bool) -> int:
    """Count everything as constant but the test and trial functions."""

    @functools.cache
    def degree(node: Any) -> int:
        if isinstance(node, Argument):
            return node.ufl_element().embedded_superdegree
        if isinstance(node, classes.Indexed) and (part := _mixed_part(*node.ufl_operands)):
            is_gradient = isinstance(node.ufl_operands[0], classes.Grad)
            return part.embedded_superdegree - (is_simplex and is_gradient)
        degrees = [max(degree(operand), 0) for operand in node.ufl_operands]
        if isinstance(node, CompoundDerivative):
            return degrees[0] - is_simplex
        return sum(degrees) if isinstance(node, _PRODUCTS) else max(degrees, default=0)

    return degree(integrand)


def _mixed_part(tensor: Any, indices: Any) -> Any:
    """Return the element of a component of a mixed test or trial function, or of its gradient."""
    function = tensor.ufl_operands[0] if isinstance(tensor, classes.Grad) else tensor
    if not (isinstance(function, Argument) and isinstance(indices[0], classes.FixedIndex)):
        return None
    element = function.ufl_element()
    if not element.is_mixed or function.ufl_shape != element.reference_value_shape:
        return None
    return [x for x in element.sub_elements for _ in range(x.reference_value_size)][int(indices[0])]


def _elements(expression: Any, kind: type) -> list[Any]:
    return [each.ufl_element() for each in extract_type(expression, kind)]

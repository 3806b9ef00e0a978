"""Expressions with ``case`` or ``take``, written out as expressions of outputs in single cases."""

from collections.abc import Mapping, Sequence

from plomfx.expressions import Comparison, Condition, Expression, Junction, Number, with_texts
from plomfx.io.names import find_name, listed, unknown_name
from plomfx.studies.user.schema.outputs import Output


def case_by_case(
    outputs: Mapping[str, Output], expressions: Mapping[str, Expression], cases: Sequence[str]
) -> dict[str, Output]:
    """Return the outputs, and after them those like "hoop (pull)" that they now refer to.

    Args:
        expressions: Each comes after those that it uses.
    """
    found = dict(outputs)
    #: The outputs whose values depend on which case is asked for.
    varying = {name for name, x in outputs.items() if x.takes_any_case}

    def text_in(name: str, case: str) -> str:
        used = expressions[name].names
        own = {x: f"`{name_in(x, case)}`" for x in sorted(used & varying)}
        return with_texts(expressions[name].text, own, used)

    def name_in(name: str, case: str) -> str:
        if (own := f"{name} ({case})".replace("`", "'")) in outputs:
            raise ValueError(f"outputs: the name {own!r} is kept for {name} in that load case")
        if own not in found and name in expressions:
            found[own] = Output(expression=text_in(name, case))
        elif own not in found:
            found[own] = outputs[name].model_copy(update={"case": case})
        return own

    for name, expression in expressions.items():
        output = outputs[name]
        if output.case and not find_name(output.case, cases):
            unknown = unknown_name("load case", output.case, filter(None, cases))
            raise ValueError(f"outputs.{name}: {unknown}")
        if len(cases) == 1 or not expression.names & varying:
            continue
        if output.case:
            text = text_in(name, str(find_name(output.case, cases)))
        elif output.take:
            text = f"{output.take}({','.join(f'`{name_in(name, case)}`' for case in cases)})"
        else:
            varying.add(name)
            continue
        found[name] = output.model_copy(update={"expression": text})
    return found


def mixed_cases(outputs: Mapping[str, Output], expressions: Mapping[str, Expression]) -> list[str]:
    """Return a sentence on each expression whose outputs may come from different load cases."""
    #: For each output, those under it that take a worst case of their own accord.
    unsaid = {k: {k} for k, x in outputs.items() if x.takes_any_case and (x.is_peak or not x.take)}
    notices = []
    for name, expression in expressions.items():
        mixed: set[str] = set()
        if not (outputs[name].case or outputs[name].take):
            unsaid[name] = _unsaid_in(expression.root, unsaid, mixed)
        if mixed:
            notices.append(
                f"in {name}, each of {listed(sorted(mixed))} is that of its own worst load case. "
                'To work it out case by case, give the expression take = "max" or "min", or a case'
            )
    return notices


def _unsaid_in(
    node: Number | Condition, unsaid: Mapping[str, set[str]], mixed: set[str]
) -> set[str]:
    """Return the outputs under a node that each take their own worst case.

    Add those to ``mixed`` that it combines, other than by taking the largest or the least.
    """
    if isinstance(node, Number) and isinstance(node.head, str):
        return unsaid.get(node.head, set())
    match node:
        case Number(operands=parts) | Junction(parts=parts):
            pass
        case Comparison(left=left, right=right):
            parts = left, right
        case _:
            parts = ()
    each = [own for part in parts if (own := _unsaid_in(part, unsaid, mixed))]
    names = set[str]().union(*each)
    if len(each) > 1 and len(names) > 1 and not (isinstance(node, Number) and node.is_extreme):
        mixed |= names
    return names

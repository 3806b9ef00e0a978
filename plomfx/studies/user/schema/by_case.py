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
    #: The outputs whose values depend on which case is asked for, and those of them that take a
    #: worst case of their own accord.
    varying = {name for name, x in outputs.items() if x.takes_any_case}
    unsaid = {name: {name} for name in varying if outputs[name].is_peak or not outputs[name].take}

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
            unsaid[name] = _unsaid_in(expression.root, unsaid, name)
            continue
        found[name] = output.model_copy(update={"expression": text})
    return found


def _unsaid_in(node: Number | Condition, unsaid: Mapping[str, set[str]], name: str) -> set[str]:
    """Return the outputs under a node that each take their own worst case.

    Only the largest or the least of several such has a meaning.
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
    each = [own for part in parts if (own := _unsaid_in(part, unsaid, name))]
    names = set[str]().union(*each)
    if len(each) > 1 and len(names) > 1 and not (isinstance(node, Number) and node.is_extreme):
        raise ValueError(
            f"outputs.{name}: {listed(sorted(names))} may each be worst in another load case. Give "
            'the expression take = "max" or "min", to work it out case by case, or give it a case'
        )
    return names

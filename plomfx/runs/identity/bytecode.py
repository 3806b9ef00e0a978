"""What compiled Python code does, and which names it reads.

Bytecode, unlike source, is there for a function of a notebook or of ``python -c``, and it is what
runs even if the file has since been edited.
"""

import dataclasses
import dis
import functools
import hashlib
from collections.abc import Iterator
from types import CodeType
from typing import Any, NamedTuple

_JUMPS = {dis.opname[code] for code in (*dis.hasjrel, *dis.hasjabs)}
_NO_EFFECT = {"NOP", "EXTENDED_ARG", "PUSH_NULL", "PRECALL", "NOT_TAKEN", "TO_BOOL"}
_LOADS = ("LOAD_GLOBAL", "LOAD_NAME", "LOAD_DEREF", "LOAD_FAST", "LOAD_CLASSDEREF", "LOAD_FROM")
_COMPARISONS = {"COMPARE_OP", "IS_OP", "CONTAINS_OP", "BINARY_OP", "UNARY_NOT"}
_STATEMENT_ENDS = ("STORE_", "POP_TOP", "RESUME", "RAISE_VARARGS")
_DOCUMENTATION = {"__doc__", "__firstlineno__", "__qualname__"}


class _Step(NamedTuple):
    operation: str
    argument: Any
    #: For a jump, the number of the step that it leads to.
    target: int | None = None


@dataclasses.dataclass
class Reads:
    """The names in some code. One name stands for a variable, an attribute and a key alike."""

    #: The outer variables, the attributes, and the keys in expressions like ``settings["load"]``.
    names: set[str] = dataclasses.field(default_factory=set)
    locals: set[str] = dataclasses.field(default_factory=set)
    #: Those of either that are used as a whole, as ``settings`` is in ``solve(**settings)``.
    whole: set[str] = dataclasses.field(default_factory=set)
    #: Those of which an attribute is taken, as ``settings`` in ``settings.get("load")``.
    owners: set[str] = dataclasses.field(default_factory=set)
    #: Those that are appended to. If they are lists and not among ``names``, they are logs.
    appended: set[str] = dataclasses.field(default_factory=set)
    #: The global variables that are read or appended to.
    globals: set[str] = dataclasses.field(default_factory=set)
    #: Each imported module, with a dot for each level of a relative import.
    imports: set[str] = dataclasses.field(default_factory=set)
    texts: set[str] = dataclasses.field(default_factory=set)

    def add(self, other: "Reads") -> None:
        for name, found in vars(self).items():
            found |= getattr(other, name)


@functools.lru_cache(4096)
def code_digest(code: CodeType) -> str:
    """Return a digest that comments, docstrings, line numbers and the file's name do not alter."""
    steps, numbers = _steps(code)
    handlers = [
        (numbers.get(entry.start), numbers.get(entry.end), numbers.get(entry.target))
        for entry in dis.Bytecode(code).exception_entries  # type: ignore[attr-defined]
    ]
    parameters = code.co_varnames[: code.co_argcount + code.co_kwonlyargcount]
    listed = [(step.operation, _constant(step.argument), step.target) for step in steps]
    return hashlib.sha256(repr((parameters, listed, handlers)).encode()).hexdigest()[:16]


def _constant(value: Any) -> str:
    if isinstance(value, CodeType):
        return code_digest(value)
    if isinstance(value, frozenset):
        return repr(sorted(map(_constant, value)))
    return repr([*map(_constant, value)] if isinstance(value, tuple) else value)


def _steps(code: CodeType) -> tuple[list[_Step], dict[int, int]]:
    """Return the instructions in one form for all versions, and the step at each offset."""
    steps, numbers = list[_Step](), {}
    for instruction in dis.get_instructions(code):
        numbers[instruction.offset] = len(steps)
        operation, argument = instruction.opname, instruction.argval
        if operation == "STORE_NAME" and argument in _DOCUMENTATION and steps:
            steps.pop()
        elif operation in _JUMPS:
            steps.append(_Step(operation, None, argument))
        elif "FAST" in operation and isinstance(argument, tuple):
            verbs = [word for word in operation.split("_") if word in ("LOAD", "STORE")]
            steps += [_Step(f"{x}_FAST", name) for x, name in zip(verbs, argument, strict=True)]
        elif operation == "BINARY_OP":
            subscript = instruction.argrepr == "[]"
            steps.append(_Step("BINARY_SUBSCR" if subscript else operation, instruction.argrepr))
        elif operation not in _NO_EFFECT:
            same = {"LOAD_METHOD": "LOAD_ATTR", "LOAD_SMALL_INT": "LOAD_CONST"}
            steps.append(_Step(same.get(operation, operation), argument))
    return [x if x.target is None else x._replace(target=numbers[x.target]) for x in steps], numbers


@functools.lru_cache(4096)
def code_reads(code: CodeType, is_outermost: bool = True) -> Reads:
    """Return what can reach the result of a function, which leaves out its bookkeeping.

    That is counting as in ``calls += 1``, and switches as in ``if state["down"]: raise ...``.
    """
    steps, found, position = _steps(code)[0], Reads(), 0
    switches = set(_switches(code, steps)) if is_outermost else set()
    while position < len(steps):
        operation, argument, _ = steps[position]
        if position in switches:
            pass
        elif operation.startswith(_LOADS) or operation == "LOAD_ATTR":
            position = _read_chain(steps, position, found) - 1
        elif operation == "IMPORT_NAME":
            module = "." * steps[position - 2].argument + argument
            members = steps[position - 1].argument or ()
            found.imports |= {module, *(f"{module}{'.' * bool(argument)}{x}" for x in members)}
            found.names |= {*members, *argument.split(".")}
            found.whole |= {*members}
        elif operation == "LOAD_SUPER_ATTR":
            found.names.add(argument)
            found.whole.add(argument)
        elif isinstance(argument, CodeType):
            found.add(code_reads(argument, False))
        elif operation in ("LOAD_CONST", "RETURN_CONST"):
            listed = argument if isinstance(argument, tuple | frozenset) else [argument]
            found.texts |= {text for text in listed if isinstance(text, str)}
        position += 1
    return found


def _read_chain(steps: list[_Step], start: int, found: Reads) -> int:
    """Note an expression like ``model.settings["load"]``, and return the step after it."""
    chain, owners, end = [steps[start].argument], [], start + 1
    while end + 1 < len(steps):
        operation, argument, _ = steps[end]
        if operation == "LOAD_ATTR":
            owners.append(chain[-1])
            end += 1
        elif _starts(steps, end, "LOAD_CONST", "BINARY_SUBSCR") and isinstance(argument, str):
            found.texts.add(argument)
            end += 2
        else:
            break
        chain.append(argument)
    step = ("LOAD_CONST", "BINARY_OP")
    if _starts(steps, end, "COPY", "LOAD_ATTR", *step, "SWAP", "STORE_ATTR"):
        return end + 6
    if _starts(steps, end, "LOAD_CONST", "COPY", "COPY", "BINARY_SUBSCR", *step, "SWAP"):
        return end + 7
    if (
        len(chain) == 1
        and _starts(steps, end, *step, "STORE_")
        and steps[end + 2].argument == chain[0]
        and steps[end + 2].operation in ("STORE_GLOBAL", "STORE_DEREF")
    ):
        return end + 3
    read = chain
    if chain[1:] and chain[-1] == "append":
        found.appended.add(chain[-2])
        found.names.add("append")
        read = chain[:-2]
    else:
        found.owners.update(owners)
        if not _starts(steps, end, "STORE_ATTR") and not _starts(steps, end, "", "STORE_SUBSCR"):
            found.whole.add(chain[-1])
    (found.locals if steps[start].operation.startswith("LOAD_FAST") else found.names).update(
        read[:1]
    )
    found.names.update(read[1:])
    if not steps[start].operation.startswith(("LOAD_FAST", "LOAD_ATTR", "LOAD_DEREF")):
        found.globals.add(chain[0])
    return end


def _starts(steps: list[_Step], start: int, *operations: str) -> bool:
    following = steps[start : start + len(operations)]
    return len(following) == len(operations) and all(
        step.operation.startswith(x) for step, x in zip(following, operations, strict=True)
    )


def _switches(code: CodeType, steps: list[_Step]) -> Iterator[int]:
    """Yield the steps of each ``if ...: raise`` whose test has nothing to do with the run.

    Such a switch says whether the model can be run now, and not what it computes.
    """
    if code.co_exceptiontable:
        steps = steps[: _steps(code)[1][dis.Bytecode(code).exception_entries[0].start]]  # type: ignore[attr-defined]
    assigned = {x.argument for x in steps if x.operation.startswith("STORE_")}
    assigned |= {
        steps[i].argument for i in range(len(steps)) if _starts(steps, i, "LOAD_CONST", "STORE_SUB")
    }
    assigned -= {
        steps[i + 2].argument if steps[i + 2].operation != "SWAP" else steps[i + 3].argument
        for i in range(len(steps) - 3)
        if _starts(steps, i, "LOAD_CONST", "BINARY_OP") and steps[i + 1].argument == "+="
    }
    assigned.discard(None)
    start, conditional_until = 0, 0
    for end, step in enumerate(steps):
        if not step.operation.startswith(_STATEMENT_ENDS):
            continue
        jumps = [i for i in range(start, end) if steps[i].target is not None]
        if (
            step.operation == "RAISE_VARARGS"
            and jumps
            and start >= conditional_until
            and all(_is_apart(code, steps, i, assigned) for i in range(start, jumps[-1]))
        ):
            yield from range(start, end + 1)
        conditional_until = max([conditional_until, *(steps[i].target or 0 for i in jumps)])
        start = end + 1


def _is_apart(code: CodeType, steps: list[_Step], number: int, assigned: set[str]) -> bool:
    """Whether a step of a test leaves the design, the generator and all that they affect alone."""
    operation, argument, target = steps[number]
    if operation.startswith("LOAD_FAST"):
        return argument == "self" and steps[number + 1].operation == "LOAD_ATTR"
    if operation in ("LOAD_GLOBAL", "LOAD_DEREF", "LOAD_ATTR", "LOAD_CONST"):
        is_name = isinstance(argument, str)
        return not (is_name and (argument in assigned or argument in code.co_cellvars))
    if operation == "CALL":
        return steps[number - 2].argument == "len" or steps[number - 3].argument == "len"
    return operation in _COMPARISONS or operation == "BINARY_SUBSCR" or target is not None

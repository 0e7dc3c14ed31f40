"""What a function, or the body of a `for` statement, reads and writes, from its bytecode.

Bytecode is always at hand and never stale, which source is not.
"""

from __future__ import annotations

import dis
import functools
from collections.abc import Iterable, Sequence
from itertools import pairwise, takewhile
from types import CodeType
from typing import NamedTuple

Step = dis.Instruction

_JUMPS = frozenset(dis.hasjrel + dis.hasjabs)
_NEVER_FALL_THROUGH = (
    "JUMP_FORWARD",
    "JUMP_BACKWARD",
    "JUMP_ABSOLUTE",
    "RETURN_",
    "RAISE_",
    "RERAISE",
)
_ATTRIBUTE_READS = ("LOAD_ATTR", "LOAD_METHOD")
# These change what no copy watches, bring in code that was not read, or tell a symbol from an int.
_UNSAFE = (
    *("STORE_ATTR", "DELETE_ATTR", "STORE_GLOBAL", "DELETE_GLOBAL", "DELETE_DEREF"),
    *("LOAD_NAME", "STORE_NAME", "IMPORT_", "LOAD_BUILD_CLASS", "MATCH_"),
)


Path = tuple[str, ...]  # a variable, and the attributes that are read from it in a row


class Uses(NamedTuple):
    globals: frozenset[Path]
    locals: frozenset[Path]  # those of enclosing functions too
    attributes: frozenset[str]  # read from anything but a variable
    is_safe: bool  # it does nothing but compute, call, and set items and its own variables


class Body(NamedTuple):
    index_name: str
    uses: Uses
    inputs: frozenset[str]  # local variables that it may read before it sets them
    carried: frozenset[str]  # those of them that it also sets
    outputs: frozenset[str]  # those that it sets, and that may be read after the loop
    repeats: bool  # some way through it leads to the next iteration


def _accesses(step: Step) -> list[tuple[bool, str]]:
    """For each local variable that a step touches: whether it sets it, and its name."""
    words = step.opname.split("_")
    if not {"FAST", "DEREF", "CLOSURE"}.intersection(words):
        return []
    names = step.argval if isinstance(step.argval, tuple) else (step.argval,)
    verbs = (word for word in words if word in ("LOAD", "STORE", "DELETE"))
    return [(verb == "STORE", name) for verb, name in zip(verbs, names, strict=False)]


def _is_safe(step: Step, before: Step, code: CodeType) -> bool:
    if step.opname in _ATTRIBUTE_READS:
        return not step.argval.startswith("__")
    if step.opname == "IS_OP":
        return before.opname == "LOAD_CONST" and type(before.argval) is not int
    if step.opname == "STORE_DEREF":
        return step.argval not in code.co_freevars
    return not step.opname.startswith(_UNSAFE)


def _catches(steps: Sequence[Step]) -> bool:
    """Whether there is a `try`, which could hide that a symbol is no int. `with` is none."""
    return any(
        step.opname == "SETUP_FINALLY"
        or (step.opname == "PUSH_EXC_INFO" and after.opname != "WITH_EXCEPT_START")
        for step, after in pairwise(steps)
    )


def _uses(code: CodeType, chosen: Iterable[Step]) -> Uses:
    steps = [step for step in chosen if step.opname != "EXTENDED_ARG"]
    global_paths: set[Path] = set()
    local_paths: set[Path] = set()
    attributes: set[str] = set()
    is_safe = not _catches(_steps(code))
    for at, step in enumerate(steps):
        is_safe &= _is_safe(step, steps[at - 1], code)
        following = (steps[later] for later in range(at + 1, len(steps)))
        reads = [one.argval for one in takewhile(lambda s: s.opname in _ATTRIBUTE_READS, following)]
        if step.opname == "LOAD_GLOBAL":
            global_paths.add((step.argval, *reads))
        elif isinstance(step.argval, CodeType):
            inner = uses_of(step.argval)
            global_paths |= inner.globals
            local_paths |= {path for path in inner.locals if path[0] in step.argval.co_freevars}
            attributes |= inner.attributes.union(*(path[1:] for path in inner.locals))
            is_safe &= inner.is_safe
        elif step.opname != "LOAD_CLOSURE":
            loaded = [name for sets, name in _accesses(step) if not sets]
            local_paths |= {(name,) for name in loaded[:-1]} | {(n, *reads) for n in loaded[-1:]}
        ends_in_load = any(not sets for sets, _ in _accesses(step)[-1:])
        if not ends_in_load and step.opname not in ("LOAD_GLOBAL", *_ATTRIBUTE_READS):
            attributes.update(reads)
        elif step.opname in _ATTRIBUTE_READS and step.is_jump_target:  # as in (a if c else b).name
            attributes.update([step.argval, *reads])
    return Uses(frozenset(global_paths), frozenset(local_paths), frozenset(attributes), is_safe)


@functools.lru_cache(maxsize=1024)
def _steps(code: CodeType) -> list[Step]:
    return list(dis.get_instructions(code))


@functools.lru_cache(maxsize=1024)
def uses_of(code: CodeType) -> Uses:
    return _uses(code, _steps(code))


def _flow(steps: list[Step], start: int, stop: int | None) -> tuple[set[int], frozenset[str]]:
    """The steps that `start` leads to, up to `stop`, and the variables that they read unset."""
    place = {step.offset: at for at, step in enumerate(steps)}
    surely_set: dict[int, frozenset[str]] = {}
    read: set[str] = set()
    work = [(start, frozenset[str]())]
    while work:
        at, names = work.pop()
        if at in surely_set and surely_set[at] <= names:
            continue
        names = surely_set[at] = names & surely_set.get(at, names)
        if at == stop:
            continue
        for sets, name in _accesses(steps[at]):
            if sets:
                names |= {name}
            elif name not in names:
                read.add(name)
        if steps[at].opcode in _JUMPS:
            work.append((place[steps[at].argval], names))
        if not steps[at].opname.startswith(_NEVER_FALL_THROUGH) and at + 1 < len(steps):
            work.append((at + 1, names))
    return set(surely_set), frozenset(read)


@functools.lru_cache(maxsize=1024)
def body_at(code: CodeType, offset: int) -> Body | None:
    """The body of the `for` statement that asks for its iterator at `offset`, if there is one.

    What follows a `break` counts as part of it, which only errs towards caution.
    """
    steps = _steps(code)
    ahead = [
        at for at, one in enumerate(steps) if one.offset >= offset and one.opname != "EXTENDED_ARG"
    ]
    if [steps[at].opname for at in ahead[:2]] != ["GET_ITER", "FOR_ITER"]:
        return None
    head = ahead[1]
    reached, inputs = _flow(steps, head + 1, head)
    own = [steps[at] for at in sorted(reached - {head})]
    stored = [name for step in own for sets, name in _accesses(step) if sets]
    after = next(at for at in ahead if steps[at].offset >= steps[head].argval)
    uses = _uses(code, own)
    if any(step.opname.startswith("YIELD_") for step in own):  # other code runs in its middle
        uses = uses._replace(is_safe=False)
    outputs = _flow(steps, after, None)[1].intersection(stored)
    name = stored[0] if stored else "index"
    return Body(name, uses, inputs, inputs.intersection(stored), outputs, head in reached)

"""Holds the compiler's programs, and the kernels that it writes for them, to `check`."""

import ctypes
import re

from graphs.commands import emit_kernel, header_arguments
from graphs.small_graphs import hlo
from rules.judging import compile_kernel, problems_of
from trntune import binding
from trntune.errors import Error


def dot(left, right):
    return f"lhs_contracting_dims={{{left}}}, rhs_contracting_dims={{{right}}}"


def odd_graphs(kind):
    """Their edge tiles start at odd bytes, and need transposes."""
    return [
        hlo(f"x: {kind}[77,300] w: {kind}[300,45]", f"y = {kind}[77,45] dot(x, w), {dot(1, 0)}"),
        hlo(f"x: {kind}[131,259]", f"y = {kind}[259,131] transpose(x), dimensions={{1,0}}"),
        hlo(
            f"q: {kind}[77,33] k: {kind}[203,33] v: {kind}[203,19]",
            f"s = {kind}[77,203] dot(q, k), {dot(1, 1)}",
            f"e = {kind}[77,203] exponential(s)",
            f"y = {kind}[77,19] dot(e, v), {dot(1, 0)}",
        ),
    ]


def problems_in_a_run(program, options):
    request = (ctypes.c_void_p * 4)(program.handle)  # a trn_check_request, with no reference
    return binding.call_for_json("trn_check_program", request, options)["problems"]


def design_problems(trntune, graph, target, seed=None, nki=None, runs=True):
    """Those of a design and of its kernel.py; None if a random design does not fit the chip."""
    options = binding.Options(target=target, random_design=seed)
    try:
        program = binding.Program(binding.call("trn_program_load", ctypes.c_void_p, graph, options))
    except Error as error:
        if seed is None or not re.search("SBUF|PSUM", str(error)) or str(error).endswith("]"):
            raise
        return None
    found = problems_of(program, options)
    design = [] if seed is None else [f"--random-design={seed}"]
    text, _ = emit_kernel(trntune, graph, f"--target={target}", *design)
    (kernel := trntune.folder / f"kernel_{target}_{seed}.py").write_text(text)
    options = binding.Options(target=target, nki=nki)
    program = compile_kernel(kernel, header_arguments(text)[3::2], options)
    return found + (problems_in_a_run if runs else problems_of)(program, options)


def random_design_problems(trntune, graph, target, seeds, **keywords):
    """For the next seed that gives a design, that seed and its problems."""
    for seed in seeds:
        if (found := design_problems(trntune, graph, target, seed, **keywords)) is not None:
            return seed, found
    raise AssertionError(f"no random design of {graph} fits {target}")

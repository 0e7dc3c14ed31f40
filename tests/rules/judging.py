"""Makes a kernel of a few lines, and tells which rules it breaks."""

import ctypes
import json
import re
import textwrap
from dataclasses import dataclass, field

from trntune import binding, tracer
from trntune.errors import KernelError
from trntune.tracer.loading.refusal import tape_of
from trntune.tracer.recording.settings import Chip, Settings
from trntune.tracer.recording.tape import Definition

CURRENT = """\
import nki
import nki.collectives as ncc
import nki.isa as nisa
import nki.language as nl

def tile(*shape):
    return nl.zeros(shape, nl.float32)

def typed(dtype, shape=(32, 32)):
    return nl.zeros(shape, dtype)

def psum(dtype=nl.float32, shape=(32, 32)):
    return nl.ndarray(shape, dtype, nl.psum)

{head}
    out = nl.ndarray(x.shape, x.dtype, nl.shared_hbm)
    a, b, p = tile(32, 32), tile(32, 32), psum()
    nisa.dma_copy(dst=a, src=x)
    nisa.nc_matmul(dst=p, stationary=a, moving=a)
{body}
    nisa.dma_copy(dst=out, src=a)
    {tail}
"""

LEGACY = """\
import neuronxcc.nki as nki
import neuronxcc.nki.compiler as ncc
import neuronxcc.nki.isa as nisa
import neuronxcc.nki.language as nl
import neuronxcc.nki.typing as nt

{head}
    out = nl.ndarray(x.shape, x.dtype, nl.shared_hbm)
    a = nl.load(x)
{body}
    nl.store(out, a)
    {tail}
"""

CHOICE = re.compile(r"<<(.*?)\|\|(.*?)>>", re.S)
LOG = ctypes.CFUNCTYPE(None, ctypes.c_void_p, ctypes.c_int, ctypes.c_char_p)


@dataclass
class Case:
    """In its text, <<this||that>> is first what breaks the rule and then what keeps it.

    The breach is on the line that ends in `# here`, or else on that of the first choice.
    """

    body: str = "pass"
    head: str = "@nki.jit\ndef kernel(x):"
    tail: str = "return out"
    template: str = CURRENT
    options: dict = field(default_factory=dict)
    keeping_options: dict = field(default_factory=dict)

    def on(self, **options):
        self.options = options
        return self

    def kept_with(self, **options):
        self.keeping_options = options
        return self

    def text(self):
        body = textwrap.indent(textwrap.dedent(self.body), "    ")
        return self.template.format(head=self.head, body=body, tail=self.tail)

    def line(self):
        before = re.split("# here" if "# here" in self.text() else "<<", self.text())[0]
        return before.count("\n") + 1

    def judge(self, path, breaks):
        path.write_text(CHOICE.sub(r"\1" if breaks else r"\2", self.text()))
        return broken_rules(path, **self.options | ({} if breaks else self.keeping_options))


def legacy(body="pass", **parts):
    return Case(body, template=LEGACY, **parts)


def compile_kernel(path, arguments, options, grid=None, trip_count=None):
    """As tracer.trace, with options whose log the caller can read."""
    kernel, builder = tracer.load(f"{path}::kernel"), binding.Builder("kernel", options)
    settings = Settings(Chip(**builder.target()), trip_count, False)
    for entry in tape_of(kernel, arguments, {}, settings, grid).entries:
        builder.define(*entry) if isinstance(entry, Definition) else builder.append(entry)
    return builder.finish(options)


def problems_of(program, options):
    prediction = ctypes.c_void_p(binding.call("trn_predict", ctypes.c_void_p, program, options))
    read = binding.library()["trn_prediction_json"]
    read.restype = ctypes.c_char_p
    problems = json.loads(read(prediction))["problems"]
    binding.library()["trn_prediction_free"](prediction)
    return problems


def broken_rules(path, grid=None, trip_count=None, **flags):
    """(effect, rule, line) for each breach."""
    options, warnings = binding.Options(**flags), []
    log = LOG(lambda _, level, message: warnings.append(message.decode()))
    binding.library()["trn_options_set_log"](options.handle, log, None)
    try:
        program = compile_kernel(path, ["f32[32,32]"], options, grid, trip_count)
    except KernelError as error:
        if error.rule is None:
            raise
        return {("refused", error.rule, error.line)}
    problems = [f"{one['where']}: {one['message']}" for one in problems_of(program, options)]
    return {
        (effect, found[2], int(found[1]))
        for effect, messages in (("problem", problems), ("warning", warnings))
        for message in messages
        if (found := re.fullmatch(r".*?:(\d+): .* \[(\w+)\]", message))
    }

"""Writes small BIR programs for the simulator's tests."""

import itertools
import json

from support.perfsim_reference import SIZES

TARGETS = {"trn1": "sunda", "trn2": "gen3", "trn3": "core_v4"}


class Sketch:
    """A module under construction. Instructions go to the last function's open block."""

    def __init__(self, target="trn2"):
        self.module = {"version": 2, "arch": TARGETS[target], "functions": [], "queues": []}
        self.numbers = itertools.count()
        self.begin_function()

    def name(self, prefix):
        return f"{prefix}{next(self.numbers)}"

    def begin_function(self, name=None):
        name = name or f"sg{len(self.module['functions']):04}"
        self.function = {"name": name, "allocations": [], "blocks": []}
        self.module["functions"].append(self.function)
        self.begin_block()

    def begin_block(self):
        self.instructions = []
        self.function["blocks"].append({"name": self.name("B"), "instructions": self.instructions})

    def tensor(self, memory, elements=512, dtype="bfloat16", rows=128, name=None, **placement):
        """Declares a tensor, and returns an access to all of it."""
        name = name or self.name("t")
        place = {"name": name, "type": memory, "addr": 0, "bank": 0, "allocated": True}
        place |= {"dims": [rows, elements * SIZES[dtype]], **placement}
        self.function["allocations"].append(
            {
                "Skind": "memory_location_set",
                "name": f"{name}_set",
                "kind": "Internal",
                "dtype": dtype,
                "tensor_shape": [rows, elements],
                "memorylocations": [place],
            }
        )
        return {
            "kind": "physical_ap",
            "memref": name,
            "memsetref": f"{name}_set",
            "dtype": dtype,
            "offset": 0,
            "ap": [[elements, rows], [1, elements]],
        }

    def instruction(self, opcode, engine, outs=(), ins=(), after=(), **fields):
        instr = {"name": self.name("i"), "opcode": opcode, "engine": engine}
        return instr | {"outs": [*outs], "ins": [*ins], "dependencies": [*after], **fields}

    def add(self, *arguments, **fields):
        self.instructions.append(self.instruction(*arguments, **fields))
        return self.instructions[-1]["name"]

    def dma(self, elements=512, dtype="bfloat16", rows=128, **fields):
        ends = [[self.tensor(memory, elements, dtype, rows)] for memory in ("SB", "DRAM")]
        return self.add("Load", "DMA", *ends, **fields)

    def matmul(self, elements=512, dtype="bfloat16", bank=0, opcode="Matmult", **fields):
        out = self.tensor("PSUM", min(elements, 512), "float32", bank=bank)
        ins = [self.tensor("SB", elements, dtype), self.tensor("SB", 128, dtype)]
        return self.add(opcode, "PE", [out], ins, **fields)

    def copy(self, engine, elements=512, source="SB", target="SB", bank=0, **fields):
        ends = [[self.tensor(memory, elements, bank=bank)] for memory in (target, source)]
        return self.add(
            "Activation" if engine == "Activation" else "TensorCopy", engine, *ends, **fields
        )

    def collective(self, elements=400, ranks=1, opcode="CollectiveCompute", **fields):
        """With the defaults it costs 10256."""
        ends = [[self.tensor("DRAM", elements)] for _ in range(2)]
        groups = [list(range(ranks))]
        return self.add(opcode, "Pool", *ends, kind="AllReduce", replica_groups=groups, **fields)

    def transfer(self, pairs, after=()):
        """A DMABlock with one descriptor for each (target, source)."""
        body = [self.instruction("DMADescriptorCopy", "DMA", [to], [of]) for to, of in pairs]
        blocks = [{"name": self.name("D"), "instructions": body}]
        return self.enqueue(self.instruction("DMABlock", "DMA", after=after, blocks=blocks))

    def enqueue(self, transfer):
        holder = {"name": self.name("Q"), "instructions": [transfer]}
        self.module["queues"].append({"name": self.name("q"), "blocks": [holder]})
        return transfer["name"]

    def trigger(self, transfers, engine="SP", **fields):
        return self.add("DMATrigger", engine, dma_blocks=transfers, **fields)

    def loop(self, trips, fill, **fields):
        """`fill` adds the body."""
        outer, self.instructions = self.instructions, []
        fill()
        blocks = [{"name": self.name("L"), "instructions": self.instructions}]
        self.instructions = outer
        axis = {"name": self.name("k"), "lb": 0, "ub": trips, "stride": 1}
        return self.add("Loop", "Unassigned", LoopAxis=axis, blocks=blocks, **fields)

    def save(self, folder, name="program.json"):
        (folder / name).write_text(json.dumps(self.module, sort_keys=True))
        return folder / name


def simulate(trntune, sketch, *flags, model="vendor"):
    """Returns the result, and the (start, duration) of each event by name."""
    trace = trntune.folder / "trace.json"
    path = sketch.save(trntune.folder)
    result = trntune.json("sim", path, "--model", model, "--trace", trace, *flags)
    events = [event for event in json.loads(trace.read_text()) if event["ph"] == "X"]
    return result, {
        event["name"]: (round(event["ts"] * 1000), round(event["dur"] * 1000)) for event in events
    }

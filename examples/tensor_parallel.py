"""Prints the predicted time and memory of a Llama's prefill at each tensor-parallel degree.

It needs PyTorch, Transformers and jaxlib, and no weights: python tensor_parallel.py [LAYERS]
"""

import sys

import torch
import trntune
from transformers import LlamaConfig, LlamaForCausalLM

# A Linear's weight is [outputs, inputs]. A pair of them then needs one all-reduce.
SPLIT = {
    "[qkv]_proj.weight": 0,
    "o_proj.weight": 1,
    "gate_proj.weight": 0,
    "up_proj.weight": 0,
    "down_proj.weight": 1,
    "lm_head.weight": 0,
}

config = LlamaConfig(num_hidden_layers=int(sys.argv[1]) if sys.argv[1:] else 32, use_cache=False)
with torch.device("meta"):
    model = LlamaForCausalLM(config).bfloat16().eval()
    tokens = torch.zeros(1, 2048, dtype=torch.long)
program = torch.export.export(model, (tokens,))

print("devices  latency, ms  on all devices, ms  HBM of each, GiB")
for devices in 1, 2, 4, 8:
    each = trntune.predict(program, devices=devices, split=SPLIT, grid=2)
    ms, gib = each.latency_ns / 1e6, each.json["hbm_peak_bytes"] / 2**30
    print(f"{devices:7} {ms:12.1f} {devices * ms:19.1f} {gib:17.1f}")

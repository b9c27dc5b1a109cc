import json
import os
import struct
import sys

import torch
from transformers import AutoModelForCausalLM, LlamaConfig

path = "checkpoint"  # a sparse float32 checkpoint of a 1.1B Llama: 4.1 GiB of zeros, no disk
if not os.path.exists(path):
    cfg = LlamaConfig(
        hidden_size=2048,
        intermediate_size=5632,
        num_hidden_layers=22,
        num_attention_heads=32,
        num_key_value_heads=4,
        vocab_size=32000,
        dtype="float32",
        architectures=["LlamaForCausalLM"],
    )
    cfg.save_pretrained(path)
    with torch.device("meta"):
        shapes = AutoModelForCausalLM.from_config(cfg).state_dict()
    head, end = {"__metadata__": {"format": "pt"}}, 0
    for name, t in shapes.items():
        head[name] = {
            "dtype": "F32",
            "shape": list(t.shape),
            "data_offsets": [end, end + 4 * t.numel()],
        }
        end += 4 * t.numel()
    text = json.dumps(head).encode()
    text += b" " * (-len(text) % 8)
    with open(path + "/model.safetensors", "wb") as f:
        f.write(struct.pack("<Q", len(text)) + text)
        f.truncate(8 + len(text) + end)
model = AutoModelForCausalLM.from_pretrained(path, device_map="cuda", use_kernels=False)
print("TRUTH parameters GiB", sum(p.numel() * p.element_size() for p in model.parameters()) / 2**30)
if len(sys.argv) > 1:
    with torch.no_grad():
        model(torch.ones(int(sys.argv[1]), 2048, dtype=torch.long, device="cuda"))

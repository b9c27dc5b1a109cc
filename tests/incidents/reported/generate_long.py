"""Generates from a Llama. The arguments are the batch, the prompt's length and the new tokens."""

import sys

import torch
from transformers import AutoModelForCausalLM, GenerationMixin, LlamaConfig

bs, prompt, new = map(int, sys.argv[1:4])
calls = [0]


def unfinished(self, *a, **k):  # simulator only: kernels give junk, so stop by count
    calls[0] += 1
    return calls[0] <= new


GenerationMixin._has_unfinished_sequences = unfinished
with torch.device("cuda"):
    model = AutoModelForCausalLM.from_config(
        LlamaConfig(
            hidden_size=4096,
            intermediate_size=11008,
            num_hidden_layers=8,
            num_attention_heads=32,
            vocab_size=32000,
            max_position_embeddings=32768,
        ),
        dtype=torch.bfloat16,
    ).eval()
ids = torch.ones(bs, prompt, dtype=torch.long).cuda()
model.generate(ids, max_new_tokens=new, do_sample=False, eos_token_id=None, pad_token_id=0)

"""Hugging Face's Trainer on a small GPT-2. The argument chooses what goes wrong."""

import sys

import torch
from transformers import GPT2Config, GPT2LMHeadModel, Trainer, TrainingArguments

CASE = sys.argv[1]
seen = []


class LoggingTrainer(Trainer):
    def compute_loss(self, model, inputs, return_outputs=False, **_):
        outputs = model(**inputs)
        if CASE == "leak":
            seen.append(outputs.logits.detach().clone())  # blame leak
        return (outputs.loss, outputs) if return_outputs else outputs.loss


def samples(count):
    tokens = torch.zeros(128, dtype=torch.long)
    return [{"input_ids": tokens, "labels": tokens}] * count


config = GPT2Config(vocab_size=8192, n_positions=128, n_embd=64, n_layer=2, n_head=2)
arguments = TrainingArguments(
    "output",
    per_device_train_batch_size=8,
    per_device_eval_batch_size=8,
    max_steps=30 if CASE == "leak" else 8,
    eval_accumulation_steps=None if CASE == "predictions" else 1,
    save_strategy="no",
    report_to=[],
    disable_tqdm=True,
)
trainer = (LoggingTrainer if CASE == "leak" else Trainer)(
    GPT2LMHeadModel(config),
    arguments,
    train_dataset=samples(256),
    compute_metrics=lambda _: {},
)
trainer.train()
trainer.evaluate(samples(200 if CASE == "predictions" else 16))  # blame predictions

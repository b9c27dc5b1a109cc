"""For each job that dies, the words of its first advice and the edit that does just what they say.

A number that the pattern captures stands for {} in the edits, so it is the advice's own.
"""

import ast
import re
from dataclasses import dataclass, field
from pathlib import Path

from incident_runs import Run, record

# Has the state of an 8-bit Adam, which itself needs a real GPU.
BYTE_ADAM = """
class Adam8bit(torch.optim.Optimizer):
    def __init__(self, parameters, **_):
        super().__init__(parameters, {})
    def step(self):
        for each in self.param_groups[0]["params"]:
            if each.grad is not None and not self.state[each]:
                size = 2 * (each.numel() + each.numel() // 64)
                self.state[each] = {0: torch.empty(size, dtype=torch.uint8, device="cuda")}
"""


@dataclass(frozen=True)
class Follow:
    words: str
    edits: dict = field(default_factory=dict)
    fixed: bool = False  # The script's own --fixed does just that.
    accumulates: bool = False  # Up to its backward(), each step is repeated for each piece.
    variables: dict = field(default_factory=dict)
    also: dict = field(default_factory=dict)  # The edits for each second change, by its words.

    def apply(self, run, folder):
        """The run that follows the advice that `run` got."""
        advice = run.explained["verdict"]["advice"]
        first = re.split(r" (?:Or|Otherwise:|If the batch is already one,) ", advice)[0]
        found = re.search(self.words, first)
        assert found, advice
        source = run.script.read_text()
        edits = dict(self.edits)
        for second in re.findall(r"\. Also ([\w ]+)", first):
            assert second in self.also, advice
            edits |= self.also[second]
        for old, new in edits.items():
            assert old in source, old
            source = source.replace(old, new.format(*found.groups()))
        if "Adam8bit" in source:
            source = source.replace("\nimport torch\n", "\nimport torch\n" + BYTE_ADAM, 1)
        if self.accumulates:
            source = repeat_passes(source, int(found[1]))
        script = Path(folder, f"{run.script.stem}_followed.py")
        script.write_text(source)
        variables = {name: each.format(*found.groups()) for name, each in self.variables.items()}
        return Run(run.machine, script, self.fixed, run.variables | variables, None, run.arguments)


def repeat_passes(source, pieces):
    tree = ast.parse(source)
    for node in list(ast.walk(tree)):
        body = getattr(node, "body", None)
        if not isinstance(node, ast.For | ast.Module | ast.FunctionDef):
            continue
        for end, statement in enumerate(body, 1):
            if isinstance(statement, ast.Expr) and ".backward(" in ast.unparse(statement):
                start = end - 1 if isinstance(node, ast.Module) else 0
                (loop,) = ast.parse(f"for _piece in range({pieces}): pass").body
                loop.body = body[start:end]
                body[start:end] = [loop]
                break
    return ast.unparse(tree)


def follow_all(table, run_of, folder):
    """By name, the recorded run that followed the advice, or else why it could not be followed."""
    found = {}
    for name, follow in table.items():
        try:
            found[name] = follow.apply(run_of(name), folder)
        except AssertionError as error:
            found[name] = error
    runs = [each for each in found.values() if isinstance(each, Run)]
    if runs:
        record(runs[0].machine, runs)
    return found


def assert_completed(run):
    assert isinstance(run, Run), f"other advice was expected: {run}"
    assert "Traceback" not in run.stderr
    assert {process["exit_code"] for process in run.explained["processes"]} == {0}


def fixed(words):
    return Follow(words, fixed=True)


def to_host(kept):
    return Follow(r"\.detach\(\)\.cpu\(\)", {kept: f"({kept}).detach().cpu()"})


def accumulate(size):
    words = r"^Accumulate gradients over (\d+) pieces[^.]*(?:\. If the loss[^.]*)?\. That saves"
    return Follow(words, {size: f"({size}) // {{}}"}, accumulates=True)


def split(call, batch, usual):
    return Follow(
        "^Split the largest inputs into pieces of the usual size",
        {call: f"[model(piece).sum().backward() for piece in {batch}.split({usual})]"},
    )


def eight_bits(optimizer):
    return Follow("^Use an 8-bit optimizer: .*Adam8bit", {optimizer: "Adam8bit"})


SETTING = Follow(r"^With (\S+:\S+), a", variables={"PYTORCH_ALLOC_CONF": "{}"})
CHECKPOINT = "torch.utils.checkpoint.checkpoint"
IMPORT = {"from torch import nn\n": "from torch import nn\nimport torch.utils.checkpoint\n"}
NO_GRAD = fixed(r"under torch\.no_grad\(\)")
DETACH = fixed(r"\.detach\(\)")
HOOKS = fixed(r"^Hooks are piling up.* remove\(\)")
EMPTY_CACHE = fixed(r"^Call torch\.cuda\.empty_cache\(\) before")
LIMIT_LIBRARY = fixed("^Free or limit what is allocated here")
FEWER = fixed("^Run fewer workers or other processes")
RAISE_CAP = fixed("^Raise or remove the cap")
ON_HOST = "(?:on|to) the host"

OF_SCRIPTS = {
    "leak_outputs": to_host("logits.detach().clone()"),
    "leak_in_backward": to_host("gradient.abs()"),
    "leak_three_steps": to_host("torch.stack([output.detach(), output.detach()])"),
    "leak_four_requests": to_host("model(batch)"),
    "leak_slices": to_host("hidden[:, 0]"),
    "leak_last_straw": to_host('torch.empty(1 << 20, device="cuda")'),
    "leak_bare_loop": Follow(
        "^Stop keeping these|Clear it", {"kept.append(torch.empty": "(torch.empty"}
    ),
    "leak_models": fixed("Delete each when it has served"),
    "leak_hooks_added": HOOKS,
    "graph_total": DETACH,
    "graph_hidden_state": DETACH,
    "evaluation_with_gradients": NO_GRAD,
    "evaluation_whole_set": NO_GRAD,
    "concatenation": Follow(
        "pieces on the host",
        {"logits if kept is None else torch.cat([kept, logits])": "[kept, logits.cpu()]"},
    ),
    "cycle_closure": fixed(r"gc\.collect\(\) in each"),
    "capacity_batch": accumulate("512 if FIXED else 16384"),
    "capacity_layer_loop": accumulate("512 if FIXED else 16384"),
    "optimizer_second_forward": accumulate("1024 if FIXED else 6144"),
    "resumed_optimizer": accumulate("3500"),
    # Its 1.5 GiB are more than the advice says that 16 bits are enough for.
    "capacity_weights": Follow(
        r"under 1\.[0-4]\d GiB in float32.* For a larger one.* offload the weights to the host",
        {
            'nn.Linear(4096, 4096, device="cuda")': "nn.utils.skip_init(nn.Linear, 4096, 4096)",
            "state = block(state)": "state = block.cuda()(state)\n            block.cpu()",
        },
    ),
    "capacity_shards": Follow(
        ON_HOST, {'1024, device="cuda")': "1024)", "model(shard)": "model(shard.cuda())"}
    ),
    "capacity_after_loop": Follow(ON_HOST, {'100 << 18, device="cuda"': "100 << 18"}),
    "capacity_cache": Follow(ON_HOST, {'zeros(12 << 20, device="cuda")': "empty(12 << 20)"}),
    "capacity_best_copy": Follow(
        "^Put what this line makes on the host",
        {
            "copy.deepcopy([model.state_dict(), optimizer.state_dict()])": (
                "torch.utils._pytree.tree_map_only(torch.Tensor, torch.Tensor.cpu, "
                "[model.state_dict(), optimizer.state_dict()])"
            )
        },
    ),
    "capacity_unfrozen": eight_bits("torch.optim.Adam"),
    "optimizer_half_made": eight_bits("torch.optim.Adam"),
    "optimizer_first_step": eight_bits("torch.optim.Adam"),
    "resumed": fixed("map_location='cpu'"),
    "retry_in_handler": fixed("^Retry after the `except` block"),
    "spike_long_sample": split("model(batch).sum().backward()", "batch", "250, 1"),
    "spike_mild": Follow(
        "^Split the largest inputs into pieces of the usual size",
        {
            'model(torch.randn(length, 1024, device="cuda")).sum().backward()': (
                "[model(piece).sum().backward() "
                'for piece in torch.randn(length, 1024, device="cuda").split(32000)]'
            )
        },
    ),
    "spike_long_episode": Follow(
        r"windows of (\d+), each under checkpoint",
        IMPORT
        | {
            "range(horizon)": "range(horizon // {0})",
            "torch.randn(1024, 512,": "torch.randn({0}, 1024, 512,",
            "policy(observation).log_softmax(-1).mean()": CHECKPOINT
            + "(lambda turns: sum(policy(x).log_softmax(-1).mean() for x in turns), "
            "observation, use_reentrant=False)",
        },
    ),
    "spike_long_document": Follow(
        r"windows of (\d+), each under checkpoint",
        IMPORT
        | {
            "    def forward(self, state, length):\n": "    def forward(self, state, length):\n"
            "        for start in range(0, length, {0}):\n"
            f"            state = {CHECKPOINT}(\n"
            "                self.window, state, min({0}, length - start), use_reentrant=False)\n"
            "        return state\n\n"
            "    def window(self, state, length):\n"
        },
    ),
    "spike_logits": Follow(
        r"^Compute this in (\d+) chunks, and reduce each",
        {
            "self.head(hidden[:, -1:] if FIXED else hidden)": "map(self.head, hidden.chunk({}, 1))",
            "return logits.float()": "return sum(each.float().sum() for each in logits)",
        },
    ),
    "spike_beside_small_leak": Follow(
        r"^Compute this in (\d+) chunks, and reduce each",
        {"(points @ points.T).amax()": "[(x @ points.T).amax() for x in points.chunk({})]"},
    ),
    "oversized_broadcast": fixed("unintended broadcast"),
    "fragmentation_pinned": SETTING,
    "fragmentation_second_evaluation": SETTING,
    "fragmentation_pages": Follow(
        "^Pack this line's surviving tensors together",
        {
            "merged =": "pages = [page.cpu() for page in pages]\ntorch.cuda.empty_cache()\n"
            "pages = [page.cuda() for page in pages]\nmerged ="
        },
    ),
    "fraction_training": RAISE_CAP,
    "fraction_buffers": RAISE_CAP,
    "graph_capture": fixed("^Leave more room for the pool"),
    "graph_pools": fixed("can share one pool"),
    "delayed_library": Follow(
        "^Synchronise now and then",
        {"allocate(300": "torch.cuda.synchronize()\ntorch.cuda.empty_cache()\nallocate(300"},
    ),
    "starved_library": EMPTY_CACHE,
    "starved_after_loading": EMPTY_CACHE,
    "outside_steady": LIMIT_LIBRARY,
    "outside_drift": LIMIT_LIBRARY,
    "outside_drift_beside_cache": LIMIT_LIBRARY,
    "neighbour_first": FEWER,
    "neighbour_arrives": FEWER,
    "pinned_offload": fixed("^Pin or offload less"),
}

OF_REPORTED = {
    "colocated_rl": fixed("work out their size after a first optimizer step"),
    "critic_training": fixed(r"torch\.autograd\.grad in place of backward\(create_graph=True\)"),
    "explain_images": HOOKS,
    "melody_model": Follow(
        r"windows of (\d+), each under checkpoint.*Truncating",
        IMPORT
        | {
            "state = None\n": "state = None\n\n\ndef unroll(frames, state):\n    kept = []\n"
            "    for frame in frames:\n        state = cell(frame, state)\n"
            "        kept.append(state[0])\n    return kept, state\n\n\n",
            "for frame in window:": "for frames in window.split({0}):",
            "state = cell(frame, state)  # <- site": "kept, state = "
            f"{CHECKPOINT}(unroll, frames, state, use_reentrant=False)",
            "outputs.append(state[0])": "outputs += kept",
        },
    ),
    "route_decoder": fixed("cache_enabled=True"),
    "scene_fit": fixed("^Keep the data set .* on the host"),
    "scratch_notebook": fixed("Delete it before making this one"),
    "speak_text": fixed(r"no_grad\(\).* per thread"),
    "subtitle_service": Follow(
        r"Let at most (\d+) use the GPU at a time", {"1 if FIXED else 1000": "{}"}
    ),
    "web_app": Follow(r"at once: (\d+) fitted", {"2 if FIXED else 3": "{}"}),
}

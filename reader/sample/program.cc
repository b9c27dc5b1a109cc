#include "reader/sample/program.h"

// The paths stay literals, which sites can point at.
#define PACKAGES "/sample/.venv/lib/python3.12/site-packages/"
#define TORCH PACKAGES "torch/"

namespace vramshim::sample {

Program::Program(Tape& tape) {
  constexpr std::string_view kTrain = "/sample/train.py";
  constexpr std::string_view kModel = "/sample/model.py";
  constexpr std::string_view kModule = TORCH "nn/modules/module.py";
  constexpr std::string_view kFunctional = TORCH "nn/functional.py";
  constexpr std::string_view kAdam = TORCH "optim/adam.py";

  Site* const script = tape.Python(nullptr, kTrain, 164, "<module>");
  const auto in_main = [&](int line) { return tape.Python(script, kTrain, line, "main"); };
  const auto in_step = [&](int line) {
    return tape.Python(in_main(148), kTrain, line, "train_step");
  };
  const auto in_loss = [&](int line) {
    return tape.Python(in_step(97), kTrain, line, "compute_loss");
  };
  const auto forward = [&](Site* caller, std::string_view file, int line) {
    Site* const wrapped = tape.Python(caller, kModule, 1775, "_wrapped_call_impl");
    return tape.Python(tape.Python(wrapped, kModule, 1786, "_call_impl"), file, line, "forward");
  };
  const auto linear = [&](Site* caller) {
    return forward(caller, TORCH "nn/modules/linear.py", 134);
  };
  const auto norm = [&](Site* caller) {
    return tape.Python(forward(caller, TORCH "nn/modules/normalization.py", 229), kFunctional, 2901,
                       "layer_norm");
  };

  set_device = tape.Python(in_main(126), TORCH "cuda/__init__.py", 567, "set_device");
  nccl_buffers = tape.Native(tape.Python(in_main(127), TORCH "distributed/distributed_c10d.py",
                                         1769, "init_process_group"),
                             PACKAGES "nvidia/nccl/lib/libnccl.so.2", 0x6f2a4);
  move_model = tape.Python(
      tape.Python(tape.Python(in_main(131), kModule, 1371, "to"), kModule, 957, "_apply"), kModule,
      1357, "convert");
  gradient_buckets =
      tape.Python(in_main(133), TORCH "nn/parallel/distributed.py", 1238, "_ddp_init_helper");
  load_batch = in_step(95);

  Site* const backward = tape.Python(tape.Python(in_step(98), TORCH "_tensor.py", 625, "backward"),
                                     TORCH "autograd/__init__.py", 347, "backward");
  Site* const engine =
      tape.Python(backward, TORCH "autograd/graph.py", 841, "_engine_run_backward");
  first_gradient = tape.Python(backward, TORCH "autograd/__init__.py", 220, "_make_grads");
  const auto op = [&](Site* site, std::string_view node) {
    return Operator{site, tape.Node(engine, node, site)};
  };

  const auto in_model = [&](int line) { return forward(in_loss(83), kModel, line); };
  const auto in_block = [&](int line) { return forward(in_model(112), kModel, line); };
  const auto in_attention = [&](int line) { return forward(in_block(78), kModel, line); };
  const auto in_mlp = [&](int line) { return forward(in_block(80), kModel, line); };
  embedding = op(tape.Python(forward(in_model(110), TORCH "nn/modules/sparse.py", 192), kFunctional,
                             2542, "embedding"),
                 "EmbeddingBackward0");
  attention_norm = op(norm(in_block(77)), "NativeLayerNormBackward0");
  attention_bias = tape.Python(in_attention(39), kModel, 24, "position_bias");
  cached_bias = tape.Python(in_attention(39), kModel, 26, "position_bias");
  qkv = op(linear(in_attention(41)), "MmBackward0");
  attention = op(in_attention(44), "ScaledDotProductFlashAttentionBackward0");
  projection = op(linear(in_attention(46)), "MmBackward0");
  mlp_norm = op(norm(in_block(79)), "NativeLayerNormBackward0");
  expand = op(linear(in_mlp(59)), "MmBackward0");
  gelu = op(in_mlp(60), "GeluBackward0");
  contract = op(linear(in_mlp(61)), "MmBackward0");
  head = op(linear(in_model(114)), "MmBackward0");
  to_float = op(in_loss(84), "ToCopyBackward0");
  cross_entropy =
      op(tape.Python(in_loss(85), kFunctional, 3458, "cross_entropy"), "LogSoftmaxBackward0");
  kept_logits = in_loss(88);

  gradient_norm = tape.Python(in_step(99), TORCH "nn/utils/clip_grad.py", 227, "clip_grad_norm_");
  Site* const optimizer = tape.Python(in_step(100), TORCH "optim/optimizer.py", 517, "wrapper");
  Site* const init = tape.Python(optimizer, kAdam, 237, "step");
  first_moment = tape.Python(init, kAdam, 179, "_init_group");
  second_moment = tape.Python(init, kAdam, 183, "_init_group");
  adam_update =
      tape.Python(tape.Python(optimizer, kAdam, 247, "step"), kAdam, 773, "_multi_tensor_adam");

  const auto in_evaluate = [&](int line) {
    return tape.Python(in_main(152), kTrain, line, "evaluate");
  };
  evaluation_logits = linear(forward(in_evaluate(113), kModel, 114));
  evaluation_to_float = in_evaluate(114);
}

}  // namespace vramshim::sample

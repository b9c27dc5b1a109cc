// The stacks of the made-up job: train.py, model.py and the parts of PyTorch that they call.
#pragma once

#include "reader/sample/tape.h"

namespace vramshim::sample {

inline constexpr std::string_view kProgramFolder = "/sample";

// Where an operator's result is made, and where its gradients are.
struct Operator {
  Site* forward;
  Site* backward;
};

struct Program {
  explicit Program(Tape& tape);

  Site* set_device;
  Site* nccl_buffers;
  Site* move_model;
  Site* gradient_buckets;
  Site* load_batch;
  Operator embedding;
  Operator attention_norm, qkv, attention, projection, mlp_norm, expand, gelu, contract;
  Site* attention_bias;
  Site* cached_bias;
  Operator head, to_float, cross_entropy;
  Site* kept_logits;
  Site* first_gradient;
  Site* gradient_norm;
  Site* first_moment;
  Site* second_moment;
  Site* adam_update;
  Site* evaluation_logits;
  Site* evaluation_to_float;
};

}  // namespace vramshim::sample

#include "reader/sample/trainer.h"

#include <vector>

#include "reader/sample/gpu.h"
#include "reader/sample/program.h"
#include "recorder/hash.h"
#include "recorder/threads.h"

namespace vramshim::sample {
namespace {

using recorder::kMillisecond;
using recorder::kSecond;

constexpr int kLayers = 24;
constexpr uint64_t kWidth = 2048;
constexpr uint64_t kVocabulary = 32'000;
constexpr uint64_t kTokens = uint64_t{8} * 2048;  // In a batch.
constexpr uint64_t kHalf = 2;                     // Bytes in a bfloat16.
constexpr uint64_t kHidden = kTokens * kWidth * kHalf;
constexpr uint64_t kSquare = kWidth * kWidth * kHalf;
constexpr uint64_t kLogits = kTokens * kVocabulary * kHalf;
constexpr uint64_t kTable = kVocabulary * kWidth * kHalf;
constexpr uint64_t kScalar = 4;

constexpr uint64_t kFirstStepNs = 14 * kSecond;
constexpr uint64_t kStepNs = 1900 * kMillisecond;
constexpr uint64_t kNsPerHidden = 850'000;  // To compute that much output.
constexpr uint64_t kCommunicator = 0x5600'1a2b'3c40;

// An operator in the model's chain, with what it holds just now.
struct Stage {
  Operator op;
  uint64_t output_bytes;
  uint64_t weight_bytes = 0;
  uint64_t statistics_bytes = 0;  // Saved for backward, besides the output.
  Tensor output, statistics, weight, gradient;
};

std::vector<Stage> MakeStages(const Program& program) {
  constexpr uint64_t kRowStatistics = kTokens * kScalar;
  std::vector<Stage> stages = {{program.embedding, kHidden, kTable}};
  for (int layer = 0; layer < kLayers; ++layer) {
    stages.insert(stages.end(), {{program.attention_norm, kHidden, kWidth * kHalf, kRowStatistics},
                                 {program.qkv, 3 * kHidden, 3 * kSquare},
                                 {program.attention, kHidden, 0, 16 * kRowStatistics},
                                 {program.projection, kHidden, kSquare},
                                 {program.mlp_norm, kHidden, kWidth * kHalf, kRowStatistics},
                                 {program.expand, 4 * kHidden, 4 * kSquare},
                                 {program.gelu, 4 * kHidden},
                                 {program.contract, kHidden, 4 * kSquare}});
  }
  stages.insert(stages.end(), {{program.head, kLogits, kTable},
                               {program.to_float, 2 * kLogits},
                               {program.cross_entropy, 2 * kLogits}});
  return stages;
}

uint64_t StepLength(const Plan& plan, uint32_t step) {
  return kStepNs + (HashMix(plan.seed, ~uint64_t{step}) % (60 * kMillisecond));
}

class Trainer {
 public:
  Trainer(const Plan& plan, uint32_t rank, uint64_t start_unix_ns)
      : plan_(plan),
        rank_(rank),
        unlucky_(rank == UnluckyRank(plan)),
        tape_(start_unix_ns),
        program_(tape_),
        gpu_(tape_, DeviceBytes(plan), HashMix(plan.seed, rank)),
        stages_(MakeStages(program_)) {}

  Outcome Run(const std::optional<Outcome>& failure) {
    SetUp();
    const bool must_end_badly =
        plan_.scenario == Scenario::kLeak || plan_.scenario == Scenario::kKilled;
    for (uint64_t start_ns = kFirstStepNs; must_end_badly || step_ < plan_.steps; ++step_) {
      gpu_.WorkUntil(start_ns);
      start_ns += StepLength(plan_, step_);
      Forward();
      if (gpu_.halted()) return End();
      tape_.Enter("backward", format::ScopeSource::kBackward);
      Backward();
      if (gpu_.halted()) return End();
      tape_.Exit();
      if (failure && failure->steps == step_) return WaitInVain(*failure);
      AllReduce(start_ns - (200 * kMillisecond));
      Optimize();
      if (gpu_.halted()) return End();
    }
    if (plan_.scenario == Scenario::kFragmentation) Evaluate();
    return failure && !gpu_.halted() ? WaitInVain(*failure) : End();
  }

 private:
  void SetUp() {
    gpu_.MakeContext(program_.set_device);
    if (plan_.ranks > 1) {
      gpu_.Work(2 * kSecond);
      for (int channel = 0; channel < 16; ++channel) {
        gpu_.AllocateDirectly(program_.nccl_buffers, 24 * kMiB);
      }
      tape_.WriteFor(0, format::Communicator{kCommunicator, plan_.ranks, rank_});
    }
    gpu_.Work(6 * kSecond);
    for (Stage& stage : stages_) {
      if (stage.weight_bytes == 0) continue;
      stage.weight = gpu_.Allocate(program_.move_model, stage.weight_bytes);
      weight_bytes_ += stage.weight_bytes;
      gpu_.Work(stage.weight_bytes / 8);
    }
    if (plan_.ranks > 1) gpu_.Allocate(program_.gradient_buckets, kTable);
  }

  void Forward() {
    tape_.set_flags(format::kGradEnabled);
    batch_ = gpu_.Allocate(program_.load_batch, kTokens * sizeof(int64_t));
    for (Stage& stage : stages_) {
      if (plan_.scenario == Scenario::kFragmentation && stage.op.forward == program_.qkv.forward) {
        MakePositionBias();
      }
      stage.output = gpu_.Allocate(stage.op.forward, stage.output_bytes);
      if (stage.statistics_bytes != 0) {
        stage.statistics = gpu_.Allocate(stage.op.forward, stage.statistics_bytes);
      }
      Compute(stage.output_bytes);
    }
    loss_ = gpu_.Allocate(program_.cross_entropy.forward, kScalar);
    if (plan_.scenario == Scenario::kLeak) gpu_.Allocate(program_.kept_logits, LeakBytes());
  }

  // Each layer computes a large table once, and keeps a part. The layer's activations then fill
  // the table's segment around that part, which pins it for good.
  void MakePositionBias() {
    if (step_ != 0) return;
    Tensor table = gpu_.Allocate(program_.attention_bias, 17 * kHidden);
    gpu_.Free(table);
    gpu_.Allocate(program_.cached_bias, kHidden);
  }

  // The unlucky rank's data has the longest sequences, so it gets there first. The others keep
  // under half as much, since a block can spoil a cached segment of nearly twice its size.
  uint64_t LeakBytes() const {
    uint64_t needed = gpu_.outside_allocator() + (3 * weight_bytes_) + (4 * kLogits);
    for (const Stage& stage : stages_) needed += stage.output_bytes;
    const uint64_t room = DeviceBytes(plan_) - needed;
    return room / plan_.steps * (unlucky_ ? 100 : 40) / 100;
  }

  void Backward() {
    Tensor incoming = gpu_.Allocate(program_.first_gradient, kScalar);
    tape_.set_flags(format::kInBackward);
    const bool is_killed = plan_.scenario == Scenario::kKilled && unlucky_ && step_ == plan_.steps;
    for (size_t index = stages_.size(); index-- > 0;) {
      Stage& stage = stages_[index];
      Tensor outgoing;
      if (index > 0) outgoing = gpu_.Allocate(stage.op.backward, stages_[index - 1].output_bytes);
      if (stage.weight) stage.gradient = gpu_.Allocate(stage.op.backward, stage.weight_bytes);
      Compute(2 * stage.output_bytes);
      gpu_.Free(incoming);
      gpu_.Free(stage.output);
      gpu_.Free(stage.statistics);
      incoming = outgoing;
      if (is_killed && index == HashMix(plan_.seed, 1) % stages_.size()) gpu_.Halt();
    }
    tape_.set_flags(format::kGradEnabled);
  }

  void BeginAllReduce() {
    tape_.Enter("ncclAllReduce", format::ScopeSource::kCollective);
    tape_.Write(nullptr, format::Collective{kCommunicator, weight_bytes_, step_ + uint64_t{1}});
  }

  void AllReduce(uint64_t done_ns) {
    if (plan_.ranks > 1) {
      constexpr uint64_t kLaunchNs = 40'000;
      BeginAllReduce();
      gpu_.Work(kLaunchNs);
      tape_.Write(nullptr, format::CollectiveEnd{kCommunicator, step_ + uint64_t{1}, kLaunchNs});
      tape_.Exit();
    }
    gpu_.WorkUntil(done_ns);
  }

  void Optimize() {
    tape_.set_flags(0);
    ForEachWeight(program_.gradient_norm, [](const Stage&) { return kScalar; });
    tape_.Enter("Optimizer.step#AdamW.step", format::ScopeSource::kRecordFunction);
    for (const Stage& stage : stages_) {
      if (step_ != 0 || !stage.weight) continue;
      gpu_.Allocate(program_.first_moment, stage.weight_bytes);
      gpu_.Allocate(program_.second_moment, stage.weight_bytes);
    }
    ForEachWeight(program_.adam_update, [](const Stage& stage) { return stage.weight_bytes; });
    if (gpu_.halted()) return;
    tape_.Exit();
    tape_.EndStep();

    tape_.Enter("Optimizer.zero_grad#AdamW.zero_grad", format::ScopeSource::kRecordFunction);
    for (Stage& stage : stages_) gpu_.Free(stage.gradient);
    tape_.Exit();
    gpu_.Free(loss_);
    gpu_.Free(batch_);
  }

  // An operator over all weights at once, whose results live until it is done.
  void ForEachWeight(Site* site, uint64_t (*result_bytes)(const Stage&)) {
    std::vector<Tensor> results;
    for (const Stage& stage : stages_) {
      if (stage.weight) results.push_back(gpu_.Allocate(site, result_bytes(stage)));
    }
    Compute(weight_bytes_);
    for (Tensor& result : results) gpu_.Free(result);
  }

  // The unlucky rank's share of the data has the longest sequences.
  void Evaluate() {
    const uint64_t logits_bytes = (unlucky_ ? 7 : 4) * kLogits;
    Tensor logits = gpu_.Allocate(program_.evaluation_logits, logits_bytes);
    Compute(logits_bytes);
    Tensor as_float = gpu_.Allocate(program_.evaluation_to_float, 2 * logits_bytes);
    Compute(logits_bytes);
    gpu_.Free(logits);
    gpu_.Free(as_float);
  }

  void Compute(uint64_t output_bytes) {
    const uint64_t per_cent = 90 + (HashMix(HashMix(plan_.seed, rank_), tape_.now_ns()) % 21);
    gpu_.Work(output_bytes * kNsPerHidden / kHidden * per_cent / 100);
  }

  // Until the launcher notices the failure.
  Outcome WaitInVain(const Outcome& failure) {
    BeginAllReduce();
    gpu_.WorkUntil(failure.end_ns + (4 * kSecond));
    gpu_.Sample();
    gpu_.Halt();
    return End();
  }

  Outcome End() {
    if (gpu_.halted() && !gpu_.ran_out()) return {Outcome::Ending::kKilled, step_, tape_.now_ns()};
    tape_.set_now_ns(tape_.now_ns() + (700 * kMillisecond));
    gpu_.Sample();
    return {gpu_.ran_out() ? Outcome::Ending::kRanOut : Outcome::Ending::kFinished, step_,
            tape_.now_ns()};
  }

  const Plan& plan_;
  uint32_t rank_;
  bool unlucky_;
  Tape tape_;
  Program program_;
  Gpu gpu_;
  std::vector<Stage> stages_;
  uint64_t weight_bytes_ = 0;
  uint32_t step_ = 0;
  Tensor batch_, loss_;
};

}  // namespace

uint64_t DeviceBytes(const Plan& plan) {
  return (plan.scenario == Scenario::kFragmentation ? 48 : 80) * kGiB;
}

uint32_t UnluckyRank(const Plan& plan) { return plan.seed % plan.ranks; }

Outcome Rehearse(const Plan& plan) {
  if (plan.scenario != Scenario::kHealthy) return Train(plan, UnluckyRank(plan), 0, std::nullopt);
  Outcome outcome{.steps = plan.steps, .end_ns = kFirstStepNs};
  for (uint32_t step = 0; step < plan.steps; ++step) outcome.end_ns += StepLength(plan, step);
  return outcome;
}

Outcome Train(const Plan& plan, uint32_t rank, uint64_t start_unix_ns,
              const std::optional<Outcome>& failure) {
  return Trainer(plan, rank, start_unix_ns).Run(failure);
}

}  // namespace vramshim::sample

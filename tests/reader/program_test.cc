// What frames mean, and which loops a program has.
#include "reader/analysis/program/program.h"

#include <catch2/catch_test_macros.hpp>
#include <string>

#include "reader/analysis/steps/find_steps.h"
#include "tests/reader/scripted_program.h"

namespace vramshim::testing {
namespace {

using enum Activity;

constexpr std::string_view kPackages = "/env/lib/python3.13/site-packages/";

Code CodeOf(Events& events) { return CodeTable(events.symbols).OfStack(events.next.stack); }

TEST_CASE("A frame's meaning comes from its file and its function") {
  struct Row {
    std::string file;
    std::string_view function;
    Activity activity;
    uint32_t traits = 0;
  };
  const auto installed = [](std::string_view file) { return std::string(kPackages).append(file); };
  const Row rows[] = {
      {installed("torch/nn/modules/module.py"), "Module._call_impl", kForward},
      {installed("torch/nn/modules/container.py"), "forward", kForward, kInSequential},
      {installed("torch/nn/modules/linear.py"), "__init__", kBuildingModel},
      {installed("torch/serialization.py"), "restore", kLoadingWeights, kReadsCheckpoint},
      {installed("torch/optim/adam.py"), "_init_group", kOptimizer, kMakesState},
      {installed("torch/optim/adam.py"), "_multi_tensor_adam", kOptimizer, kUsesForeach},
      {installed("torch/optim/lr_scheduler.py"), "step", kNone},
      {installed("transformers/core_model_loading.py"), "_job", kLoadingWeights},
      {installed("transformers/generation/utils.py"), "generate", kForward, kGenerates},
      {installed("transformers/trainer.py"), "train", kNone, kInTrainer},
      {"/home/me/model.py", "forward", kForward},
      {"/home/me/model.py", "__init__", kNone},
      {"/home/me/model.py", "generate", kNone},
      {"/home/me/torch/notes.py", "backward", kNone},
      {"/home/me/mysafetensors/io.py", "read", kNone},
  };
  for (const Row& row : rows) {
    INFO(row.file << " " << row.function);
    const FrameMeaning meaning = MeaningOfPythonFrame(row.file, row.function);
    CHECK(meaning.activity == row.activity);
    CHECK((meaning.traits & ~uint32_t{kInTorch}) == row.traits);
  }
}

TEST_CASE("Inductor's files are generated code in any folder") {
  const std::string name = "cab" + std::string(49, 'x') + ".py";
  CHECK(IsGeneratedCode("/scratch/cache/ab/" + name));
  CHECK(!IsGeneratedCode("/scratch/cache/zz/" + name));
  CHECK(!IsGeneratedCode("/scratch/ab/cab.py"));
}

TEST_CASE("Only a constructor within a constructor builds a model") {
  Events events;
  events.At("a.py", 1, "<module>").Calling("a.py", 5, "__init__");
  CHECK(CodeOf(events).statement.activity == kNone);
  events.Calling("a.py", 9, "__init__");
  CHECK(CodeOf(events).statement.activity == kBuildingModel);
}

TEST_CASE("What an optimizer's closure runs is the program's own") {
  Events events;
  events.At("a.py", 1).Calling(std::string(kPackages) + "torch/optim/adam.py", 2, "step");
  CHECK(CodeOf(events).statement.activity == kOptimizer);
  events.Calling("a.py", 7, "closure").Calling("a.py", 9, "training_step");
  CHECK(CodeOf(events).statement.activity == kNone);
  CHECK(CodeOf(events).statement.stack == events.next.stack);
}

// Both as `leaks` and as `steps` count them.
void CheckIterations(ScriptedProgram& program, uint64_t expected) {
  CHECK(program.Leaks().iterations.value_or(0) == expected);
  const StepTable table = FindSteps(program.reading(), std::nullopt)->table;
  CHECK((table.found_from_pattern ? table.steps.size() : 0) == expected);
}

TEST_CASE("The main loop is the outermost") {
  ScriptedProgram program;
  for (int request = 0; request < 40; ++request) {
    if (request % 7 == 0) program.Line(2).Keep();  // A cache that fills now and then.
    program.Line(3).Temporary();
    for (int token = 0; token <= request % 5; ++token) {
      program.Line(5).Temporary().Line(6).Temporary();
    }
  }
  CheckIterations(program, 40);
}

TEST_CASE("A loop that runs twice is none") {
  ScriptedProgram program;
  for (int epoch = 0; epoch < 2; ++epoch) {
    program.Line(2).Temporary();
    for (int batch = 0; batch < 10; ++batch) program.Line(4).Temporary().Line(5).Temporary();
  }
  CheckIterations(program, 20);
}

TEST_CASE("A loop of one line is counted, and the layers of one pass are not") {
  ScriptedProgram line;
  for (int i = 0; i < 30; ++i) line.Line(2).Temporary();
  CheckIterations(line, 30);

  ScriptedProgram layers;
  for (int i = 0; i < 30; ++i) layers.Layer(2).Temporary();
  CheckIterations(layers, 0);
}

TEST_CASE("Starts are counted in constant space") {
  Starts starts;
  for (Position position = 10; position <= 100'000; position += 10) starts.Add(position);
  CHECK(starts.count() == 10'000);
  CHECK(starts.CountAt(5) == 0);
  CHECK(std::abs(starts.CountAt(54'325) - 5432.5) < 0.01);
}

}  // namespace
}  // namespace vramshim::testing

// What a leak is. Each case that is none has a twin that differs only in the point at issue.
#include <catch2/catch_test_macros.hpp>

#include "tests/reader/scripted_program.h"

namespace vramshim::testing {
namespace {

using Lines = std::set<uint32_t>;
constexpr auto kBlocks = static_cast<uint64_t>(format::Space::kBlocks);

// Runs `script(program, is_leak)` both ways.
template <typename Script>
void CheckTwins(uint32_t line, Script script) {
  ScriptedProgram leaking;
  script(leaking, true);
  CHECK(leaking.LeakingLines() == Lines{line});
  ScriptedProgram healthy;
  script(healthy, false);
  CHECK(healthy.LeakingLines().empty());
}

TEST_CASE("A variable that is replaced in each iteration is no leak") {
  CheckTwins(3, [](ScriptedProgram& program, bool is_leak) {
    for (int i = 0; i < 30; ++i) {
      program.Line(2).Temporary().Line(3);
      is_leak || i == 0 ? program.Keep() : program.Replace(64 * kMiB);
    }
  });
}

TEST_CASE("Weights pile up only if a model is used in between") {
  CheckTwins(2, [](ScriptedProgram& program, bool is_leak) {
    for (uint32_t i = 0; i < 30; ++i) {
      program.OnThread(is_leak ? 1 : 1 + (i % 4)).Weights(2).Keep().Line(3).Temporary();
      if (is_leak) program.Model(4).Temporary();
    }
    program.Weights(2).RunOut();
  });
}

TEST_CASE("The layers of one pass are no iterations") {
  CheckTwins(4, [](ScriptedProgram& program, bool is_leak) {
    for (int i = 0; i < 24; ++i) program.Weights(2).Keep(kMiB);
    for (int i = 0; i < (is_leak ? 96 : 24); ++i) program.Layer(4).Keep();
    program.RunOut();
  });
}

TEST_CASE("Requests that are in flight at once are no leak") {
  CheckTwins(3, [](ScriptedProgram& program, bool is_leak) {
    for (uint32_t i = 0; i < 24; ++i) {
      program.OnThread(1 + (is_leak ? i % 4 : i)).Line(2).Temporary().Model(3).Keep();
    }
    program.RunOut();
  });
}

TEST_CASE("Requests of several sizes that are in flight are no concatenation") {
  ScriptedProgram program;
  program.Line(2).Temporary().Line(3).Keep().OnThread(2).Line(2).Temporary().Line(3).Keep();
  for (uint32_t i = 1; i <= 8; ++i) {
    program.OnThread(2 + i).Line(2).Temporary().Line(3).Replace(i * 512 * kMiB);
  }
  program.RunOut();
  CHECK(program.LeakingLines().empty());
}

TEST_CASE("A leak shows though each request has a new thread") {
  ScriptedProgram program;
  for (uint32_t i = 0; i < 300; ++i) program.OnThread(1 + i).Line(2).Temporary().Line(3).Keep();
  CHECK(program.LeakingLines() == Lines{3});
}

TEST_CASE("A line that has given everything back before is no leak") {
  CheckTwins(3, [](ScriptedProgram& program, bool is_leak) {
    for (int i = 0; i < 70; ++i) {
      if (i % 25 == 0 && !is_leak) program.Clear(3);
      program.Line(2).Temporary().Line(3).Keep().Step();
    }
    program.RunOut();
  });
}

TEST_CASE("Growth by concatenation is a leak, unless the inputs grow too") {
  CheckTwins(3, [](ScriptedProgram& program, bool is_leak) {
    program.Line(3).Keep(kMiB);
    for (uint64_t i = 1; i <= 40; ++i) {
      program.Model(2).Temporary(is_leak ? kMiB : i * 8 * kMiB);
      program.Line(3).Replace(i * 8 * kMiB).Step();
    }
  });
}

TEST_CASE("Inputs that grow only now and then are no concatenation") {
  CheckTwins(3, [](ScriptedProgram& program, bool is_leak) {
    program.Line(3).Keep(kMiB);
    for (uint64_t step = 7; step < 63; ++step) {
      const uint64_t size = step / 7 * 8 * kMiB;
      program.Line(3).Replace(size).Model(4).Temporary(is_leak ? kMiB : size).Step();
    }
  });
}

TEST_CASE("A pile of survivors is no leak if its line had held as much before the trimming") {
  CheckTwins(3, [](ScriptedProgram& program, bool is_leak) {
    const uint64_t most_then = is_leak ? 11 : 70;
    program.process.trimmed = true;
    program.Line(3).Add(format::SitePast{.space = kBlocks,
                                         .freed = 1,
                                         .most = std::max<uint64_t>(most_then, 41),
                                         .most_then = most_then});
    for (int i = 0; i < 60; ++i) {
      if (i == 40) program.Add(format::FullDetail{});
      program.Line(2).Temporary().Line(3).Keep().Step();
    }
  });
}

TEST_CASE("A concatenation is no leak if it had been larger before the trimming") {
  CheckTwins(3, [](ScriptedProgram& program, bool is_leak) {
    program.process.trimmed = true;
    program.Line(3).Add(
        format::SitePast{.space = kBlocks, .freed = 99, .largest = (is_leak ? 784 : 2000) * kMiB});
    // The cut may fall between the new block and the release of the old.
    program.Keep(792 * kMiB).Step();
    program.Keep(800 * kMiB).Add(format::FullDetail{});
    program.DropOldest().Step();
    for (uint64_t i = 101; i <= 140; ++i)
      program.Line(2).Temporary().Line(3).Replace(i * 8 * kMiB).Step();
  });
}

TEST_CASE("An older checkpoint leaves a refilled list in doubt") {
  ScriptedProgram program;
  program.process.trimmed = true;
  program.Step().Add(format::CurvePoint{kBlocks, 70 * 64 * kMiB, 70 * 64 * kMiB, 0});
  program.Step().Add(format::CurvePoint{kBlocks, 0, 0, 0});
  for (int i = 0; i < 60; ++i) {
    if (i == 40) program.Add(format::FullDetail{});
    program.Line(2).Temporary().Line(3).Keep().Step();
  }
  const LeakReport report = program.Leaks();
  CHECK(report.devices.empty());
  REQUIRE(report.unmeasured.size() == 1);
  CHECK(report.unmeasured[0].starts_with("Memory grows at train.py:3, but"));
}

TEST_CASE("Holes are not blamed where another thread had no room at all") {
  for (const bool others_failed : {true, false}) {
    ScriptedProgram program;
    // Sixteen requests fill the only segment, and every other one then lets go.
    for (uint32_t i = 1; i <= 16; ++i) program.OnThread(i).Line(i).Keep(64 * kGiB);
    if (others_failed) program.OnThread(1).Line(20).Oom(100 * kGiB);
    for (uint32_t i = 1; i <= 16; i += 2) program.Clear(i);
    program.OnThread(4).Line(21).Temporary().OnThread(2).Line(20).Oom(100 * kGiB).Exit(1);
    CHECK(program.Cause() ==
          (others_failed ? FindingKind::kCapacity : FindingKind::kFragmentation));
  }
}

TEST_CASE("The keys and values of one generation are no leak") {
  CheckTwins(3, [](ScriptedProgram& program, bool is_leak) {
    const int tensors = is_leak ? 1 : 8;
    for (uint64_t token = 1; token <= 40; ++token) {
      program.Line(2).Temporary().Model(3, 1).Temporary().Model(3, 2);
      for (int i = 0; i < tensors; ++i) {
        token == 1 ? program.Keep(8 * kMiB) : program.Replace(token * 8 * kMiB);
      }
    }
    program.RunOut();
  });
}

TEST_CASE("Weights that are converted one by one are no leak") {
  CheckTwins(200, [](ScriptedProgram& program, bool is_leak) {
    for (uint32_t layer = 1; layer <= 30; ++layer) program.Weights(layer).Keep();
    for (uint32_t layer = 1; layer <= 30; ++layer) {
      program.Line(199).Temporary().Line(200).Keep(16 * kMiB);
      if (!is_leak) program.Clear(layer);
    }
    program.Model(201).Temporary();
  });
}

TEST_CASE("A copy of each weight is no leak, and more copies than weights are one") {
  CheckTwins(200, [](ScriptedProgram& program, bool is_leak) {
    for (uint32_t layer = 1; layer <= 30; ++layer) program.Weights(layer).Keep();
    for (int i = 0; i < (is_leak ? 90 : 30); ++i) program.Line(199).Temporary().Line(200).Keep();
  });
}

TEST_CASE("Lines that each run once leak together") {
  ScriptedProgram program;
  for (uint32_t step = 0; step < 40; ++step) {
    program.Model(2).Temporary().Step();
    program.Line(10 + step).Keep(256 * kMiB);
  }
  CHECK(program.LeakingLines().size() >= 38);
}

TEST_CASE("A few models that a run keeps to its end are an ensemble") {
  CheckTwins(2, [](ScriptedProgram& program, bool is_leak) {
    for (int member = 0; member < (is_leak ? 20 : 5); ++member) {
      program.Weights(2).Keep();
      for (int step = 0; step < 4; ++step) program.Model(3).Temporary().Step();
    }
  });
}

TEST_CASE("A copy that is one level deeper each time is a leak") {
  CheckTwins(2, [](ScriptedProgram& program, bool is_leak) {
    for (uint32_t epoch = 1; epoch <= 20; ++epoch) {
      program.Clear(2);
      for (uint32_t depth = 1; depth <= (is_leak ? epoch : 3); ++depth) {
        program.Line(2).Within("torch/nn/parameter.py", "__deepcopy__", depth).Keep();
      }
      for (int step = 0; step < 3; ++step) program.Model(3).Temporary().Step();
    }
  });
}

TEST_CASE("Results that were joined after their loop are no leak, whatever fails next") {
  CheckTwins(3, [](ScriptedProgram& program, bool is_leak) {
    for (int i = 0; i < 32; ++i) program.Model(2).Temporary().Line(3).Keep();
    if (!is_leak) program.Line(4).Keep(2 * kGiB);
    program.Line(5).RunOut();
  });
}

TEST_CASE("Members that take the place of others are no leak") {
  CheckTwins(200, [](ScriptedProgram& program, bool is_leak) {
    for (uint32_t member = 1; member <= 30; ++member) program.Line(member).Keep();
    for (uint32_t member = 1; member <= 30; ++member) {
      program.Line(200).Keep();
      if (!is_leak) program.Clear(member);
      program.Model(201).Temporary().Step();
    }
  });
}

TEST_CASE("Models that are each used after their loop are no leak") {
  CheckTwins(2, [](ScriptedProgram& program, bool is_leak) {
    for (int member = 0; member < 25; ++member) {
      program.Weights(2).Keep();
      for (int step = 0; step < 4; ++step) program.Model(3).Temporary().Step();
    }
    for (int call = 0; call < (is_leak ? 40 : 25); ++call) program.Model(4).Temporary();
  });
}

TEST_CASE("Weights that are cast to a wider type are no leak") {
  CheckTwins(200, [](ScriptedProgram& program, bool is_leak) {
    for (uint32_t layer = 1; layer <= 30; ++layer) program.Weights(layer).Keep();
    program.Model(100).Temporary();
    for (uint32_t layer = 1; layer <= 25; ++layer) {
      program.Line(199).Temporary().Line(200).Keep(128 * kMiB);
      if (!is_leak) program.Clear(layer);
    }
    program.RunOut();
  });
}

TEST_CASE("What a finished loop left is not blamed for a far larger request") {
  CheckTwins(3, [](ScriptedProgram& program, bool is_leak) {
    for (int i = 0; i < 8; ++i) program.Line(2).Temporary().Line(3).Keep();
    program.Line(4).Oom(is_leak ? 512 * kMiB : 8 * kGiB).Exit(1);
  });
}

TEST_CASE("One leap in size is no concatenation") {
  CheckTwins(3, [](ScriptedProgram& program, bool is_leak) {
    program.Line(3).Keep(kMiB);
    for (uint64_t i = 1; i <= 8; ++i) {
      const uint64_t size = is_leak || i == 8 ? i * 512 * kMiB : i * 8 * kMiB;
      program.Line(2).Temporary().Line(3).Replace(size);
    }
    program.Line(2).Temporary().Line(3).Temporary().RunOut();
  });
}

TEST_CASE("Too little evidence is said to be so") {
  ScriptedProgram program;
  for (int i = 0; i < 2; ++i) program.Line(2).Temporary().Line(3).Keep().Step();
  const LeakReport report = program.Leaks();
  CHECK(report.devices.empty());
  CHECK(!report.unmeasured.empty());
}

}  // namespace
}  // namespace vramshim::testing

#include "reader/analysis/whatif/whatif.h"

#include <algorithm>
#include <bit>
#include <catch2/catch_test_macros.hpp>
#include <iterator>
#include <random>
#include <string>
#include <vector>

#include "reader/analysis/whatif/addresses.h"
#include "tests/reader/events.h"

namespace vramshim::testing {
namespace {

constexpr uint64_t kBase = uint64_t{0x7f00} << 32;
constexpr char kExpandable[] = "expandable_segments:True";

// A PyTorch process on a GPU of 1,000 MiB. Sizes and addresses are in MiB.
struct Job : Events {
  explicit Job(const std::string& conf = "", const std::string& version = "2.8.0") {
    process.facts = {{"layer.allocator", "on"},
                     {"layer.driver", "on"},
                     {"allocator.settings", conf},
                     {"version.torch", version}};
    process.device_facts[0] = {{"device.bytes", std::to_string(1000 * kMiB)}};
    At("train.py", 1);
  }

  static uint64_t Address(uint64_t at) { return kBase + (at * kMiB); }

  Job& Grow(uint64_t at, uint64_t size) {
    DriverAlloc(Address(at), size * kMiB).Segment(Address(at), size * kMiB);
    return Take(at, size);
  }
  Job& Take(uint64_t at, uint64_t size) {
    Alloc(Address(at), size * kMiB);
    return *this;
  }
  Job& Drop(uint64_t at) {
    Free(Address(at));
    return *this;
  }
  Job& Shrink(uint64_t at, uint64_t size) {
    Add(format::SegmentFree{Address(at), size * kMiB}).DriverFree(Address(at));
    return *this;
  }
  Job& Sample(uint64_t free) {
    Add(format::DeviceSample{.free = free * kMiB, .total = 1000 * kMiB});
    return *this;
  }
  Job& Call(format::AllocatorFunction function, uint64_t argument) {
    process.facts["allocator.calls"] = "on";
    Add(format::AllocatorCall{static_cast<uint64_t>(function), argument});
    return *this;
  }
  // A tensor of 20 MiB pins a segment of 600, and so 700 cannot be had.
  Job& Pin() { return Grow(0, 600).Drop(0).Take(0, 20); }
  Job& RunOut() {
    DriverOom(700 * kMiB).DriverOom(700 * kMiB).Oom(700 * kMiB, 300 * kMiB);
    return *this;
  }

  WhatIf Ask(const WhatIfQuestion& question = {}) { return AskWhatIf(reading(), question).value(); }
  whatif::Outcome With(const std::string& conf) { return Ask({{conf}}).scenarios.at(0).outcome; }
};

std::string Recommended(const WhatIf& answer) {
  return answer.recommended ? answer.scenarios[*answer.recommended].conf : "nothing";
}

TEST_CASE("a setting that serves the failed request is recommended") {
  Job job;
  const WhatIf answer = job.Pin().RunOut().Ask();
  CHECK(answer.agreement.is_complete());
  CHECK(answer.estimates.empty());
  CHECK(answer.recorded.outcome.repeated_failure->shortfall == 400 * kMiB);
  CHECK(Recommended(answer) == kExpandable);
  CHECK(answer.scenarios[0].outcome.peak_reserved == 720 * kMiB);
  CHECK(answer.scenarios[0].outcome.spare == 180 * kMiB);
  CHECK_FALSE(job.With("roundup_power2_divisions:16").fits());
}

TEST_CASE("another device has the same context and neighbours") {
  Job job;
  const WhatIf answer = job.Pin().RunOut().Ask({.device_sizes = {1399 * kMiB, 1400 * kMiB}});
  CHECK(answer.scenarios[0].outcome.failure()->shortfall == kMiB);
  CHECK(answer.scenarios[1].outcome.fits());
}

TEST_CASE("the line to paste keeps what is on, in the variable that this PyTorch reads") {
  const auto line = [](const std::string& version, const std::string& variable) {
    Job job("pinned_num_register_threads:8", version);
    job.process.facts["env." + variable] = "pinned_num_register_threads:8";
    const WhatIf answer = job.Pin().RunOut().Ask();
    return answer.CommandFor(answer.scenarios.at(answer.recommended.value())).at(1);
  };
  const std::string both = "=pinned_num_register_threads:8,expandable_segments:True";
  CHECK(line("2.10.0", "PYTORCH_ALLOC_CONF") == "PYTORCH_ALLOC_CONF" + both);
  CHECK(line("2.10.0", "PYTORCH_CUDA_ALLOC_CONF") == "PYTORCH_CUDA_ALLOC_CONF" + both);
  CHECK(line("2.8.0", "PYTORCH_ALLOC_CONF") == "PYTORCH_CUDA_ALLOC_CONF=expandable_segments:True");
}

TEST_CASE("a setting that is on is tried only without") {
  Job job("max_split_size_mb:1024");
  const WhatIf answer = job.Pin().RunOut().Ask();
  for (const Scenario& scenario : answer.scenarios) {
    CHECK((scenario.conf.empty() || scenario.conf.starts_with("max_split_size_mb:1024,")));
  }
  CHECK(std::ranges::count(answer.scenarios, "", &Scenario::conf) == 1);
}

TEST_CASE("expandable segments are not recommended beside IPC or a custom pool") {
  Job shares;
  shares.Pin().Add(format::DriverExport{.count = 1, .allocation = kBase});
  Job pools;
  pools.Pin().Pool(1);
  pools.Grow(800, 20).Pool(0);
  for (Job* job : {&shares, &pools}) {
    CHECK(Recommended(job->RunOut().Ask()).starts_with("max_split_size_mb"));
    const WhatIf answer = job->Ask({{kExpandable}});
    CHECK(answer.scenarios[0].outcome.fits());
    CHECK(answer.scenarios[0].warnings.size() == 1);
    CHECK(Recommended(answer) == "nothing");
  }
}

TEST_CASE("a neighbour takes room only while it is there") {
  const auto fits = [](bool neighbour_leaves) {
    Job job;
    job.Grow(0, 20).Sample(590);
    if (neighbour_leaves) job.Sample(880);
    return job.Grow(100, 520).With("roundup_power2_divisions:4").fits();  // That makes it 640.
  };
  CHECK(fits(true));
  CHECK_FALSE(fits(false));
}

TEST_CASE("a library cannot take the allocator's cache") {
  Job job;
  job.Grow(0, 520).Sample(380).Drop(0).DriverAlloc(Job::Address(2000), 300 * kMiB);
  const whatif::Outcome rounded = job.With("roundup_power2_divisions:4");
  CHECK(rounded.new_failure.value().by_library);
  CHECK(rounded.new_failure.value().shortfall == 40 * kMiB);

  job.At("train.py", 2).DriverOom(100 * kMiB);
  const WhatIf answer = job.Ask({.device_sizes = {1019 * kMiB, 1020 * kMiB}});
  CHECK(answer.ooms == 1);
  CHECK_FALSE(answer.scenarios[0].outcome.fits());
  CHECK(answer.scenarios[1].outcome.fits());
}

TEST_CASE("empty_cache() is told from the allocator's own releases") {
  Job job;
  job.Grow(0, 500).Sample(400).Drop(0);
  const auto on_larger_device = [&] { return job.Ask({.device_sizes = {2000 * kMiB}}); };

  SECTION("the program's call is repeated on any device") {
    job.At("train.py", 2);
    job.Shrink(0, 500).At("train.py", 3);
    job.Grow(0, 600);
    CHECK(on_larger_device().empty_cache_calls == 1);
    CHECK(on_larger_device().scenarios[0].outcome.peak_reserved == 600 * kMiB);
  }
  SECTION("a retry is not") {
    job.DriverOom(600 * kMiB);
    job.Shrink(0, 500).Grow(0, 600);
    CHECK(on_larger_device().empty_cache_calls == 0);
    CHECK(on_larger_device().scenarios[0].outcome.peak_reserved == 1100 * kMiB);
  }
  SECTION("a retry that the driver did not cause shows a cap") {
    job.Shrink(0, 500).Grow(0, 600);
    CHECK(job.Ask().estimates.size() == 1);
    CHECK_FALSE(job.With("roundup_power2_divisions:4").fits());
    const WhatIf told = job.Ask({.confs = {"roundup_power2_divisions:4"}, .memory_fraction = 0.7});
    CHECK(told.estimates.empty());
    CHECK(told.scenarios[0].outcome.fits());
  }
  SECTION("unless the allocator later held more than that") {
    job.Shrink(0, 500).Grow(0, 20).Grow(100, 600);
    CHECK(job.Ask().empty_cache_calls == 1);
    CHECK(job.Ask().estimates.empty());
  }
  CHECK(job.Ask().agreement.is_complete());
}

TEST_CASE("an empty_cache() that released nothing is repeated where it would") {
  Job job;
  job.Pin().Sample(300).Call(format::AllocatorFunction::kEmptyCache, 0).Take(20, 200);
  const WhatIf answer = job.Ask({{"max_split_size_mb:128"}});
  CHECK(answer.empty_cache_calls == 1);
  CHECK(answer.agreement.is_complete());
  CHECK(answer.scenarios[0].outcome.peak_reserved == 620 * kMiB);
}

TEST_CASE("a recorded memory fraction holds from its call, and outlasts trimming") {
  Job job;
  SECTION("the call") {
    job.Call(format::AllocatorFunction::kSetMemoryFraction, std::bit_cast<uint64_t>(0.62));
  }
  SECTION("the fact") {
    job.process.trimmed = true;
    job.process.facts["allocator.calls"] = "on";
    job.process.device_facts[0]["device.memory_fraction"] = "0.62";
    job.Add(format::FullDetail{});
  }
  job.Grow(0, 600).Sample(300);
  CHECK(job.With("").fits());
  CHECK(job.With("roundup_power2_divisions:4").failure().value().shortfall == 20 * kMiB);
}

TEST_CASE("a private pool's cache can be released once nothing holds the pool") {
  constexpr uint64_t kPool = uint64_t{1} << 32;
  const auto fits = [&](int uses, int releases) {
    Job job;
    for (int i = 0; i < uses; ++i) job.Call(format::AllocatorFunction::kUsePool, kPool);
    job.Pool(kPool);
    job.Grow(0, 400).Drop(0).Pool(0);
    for (int i = 0; i < releases; ++i) job.Call(format::AllocatorFunction::kReleasePool, kPool);
    const WhatIf answer = job.Grow(400, 400).Sample(100).Ask({.device_sizes = {700 * kMiB}});
    return answer.scenarios.at(0).outcome.fits();
  };
  CHECK(fits(1, 1));
  CHECK_FALSE(fits(2, 1));
  CHECK(fits(1, 2));
}

TEST_CASE("a new segment goes only where the driver was seen to put one, or below them all") {
  whatif::SeenAddresses seen;
  seen.Note(Job::Address(900), 20 * kMiB);
  seen.Note(Job::Address(500), 20 * kMiB);
  seen.Note(Job::Address(922), 20 * kMiB);
  whatif::AddressSpace space(seen);
  CHECK(space.Guess(42 * kMiB) == Job::Address(900));
  CHECK(space.Guess(44 * kMiB) == Job::Address(476));

  space.Take(Job::Address(922), 20 * kMiB);
  CHECK_FALSE(space.IsVacant(Job::Address(904), 20 * kMiB));
  CHECK(space.Guess(20 * kMiB) == Job::Address(902));
  CHECK(space.Guess(24 * kMiB) == Job::Address(496));
  space.Release(Job::Address(922));
  CHECK(space.Guess(24 * kMiB) == Job::Address(918));
}

TEST_CASE("a choice between equal blocks at guessed addresses is called an estimate") {
  const auto doubts = [](const std::string& version, const std::string& conf) {
    Job job("", version);
    job.Grow(200, 90).Sample(810).Grow(100, 92).Drop(200).Drop(100).Take(200, 90);
    return job.Ask({{conf}}).estimates.size();
  };
  CHECK(doubts("2.8.0", "roundup_power2_divisions:4") == 1);  // Both become 96 MiB.
  CHECK(doubts("2.12.0", "roundup_power2_divisions:4") == 0);
  CHECK(doubts("2.8.0", "roundup_power2_divisions:64") == 0);
  CHECK(doubts("2.8.0", kExpandable) == 0);
}

TEST_CASE("a profiler's trace is not replayed") {
  Job job;
  job.process.facts["layer.segments"] = "a profiler's trace has none";
  CHECK(job.Take(0, 20).Ask().inapplicable.value().find("no segments") != std::string::npos);
}

TEST_CASE("a replay from mid-run keeps the fragmentation that it inherits") {
  Job job;
  job.process.trimmed = true;
  job.Pin().Add(format::FullDetail{});
  const WhatIf answer = job.RunOut().Ask();
  CHECK(answer.agreement.is_complete());
  CHECK(answer.estimates.size() == 1);
  CHECK(Recommended(answer) == kExpandable);
  CHECK_FALSE(job.With("max_split_size_mb:128").fits());
}

TEST_CASE("other allocators are not replayed") {
  for (const char* backend : {"cudaMallocAsync", "tensorflow_bfc", "pluggable"}) {
    Job job;
    job.process.facts["allocator.backend"] = backend;
    const WhatIf answer = job.Pin().Ask();
    CHECK(answer.inapplicable.has_value());
    CHECK(answer.scenarios.empty());
  }
}

template <typename... Kinds>
void AddOneOf(size_t choice, const Event& values, Job& job) {
  size_t index = 0;
  ((index++ == choice % sizeof...(Kinds) ? job.Add(values.As<Kinds>()) : job), ...);
}

TEST_CASE("senseless events are survived, and called an estimate") {
  constexpr uint64_t kValues[] = {0,         1,         2,         512,   2 * kMiB,    3 * kMiB,
                                  20 * kMiB, 41 * kMiB, 64 * kGiB, kBase, ~uint64_t{0}};
  for (uint32_t seed = 0; seed < 200; ++seed) {
    std::mt19937 random(seed);
    Job job(seed % 3 == 0 ? kExpandable : "max_split_size_mb:32,garbage_collection_threshold:0.1");
    job.process.trimmed = seed % 2 == 0;
    for (int i = 0; i < 120; ++i) {
      if (i == 40) job.Add(format::FullDetail{});
      Event event;
      for (uint64_t& field : event.fields) field = kValues[random() % std::size(kValues)];
      AddOneOf<format::BlockAlloc, format::BlockAlloc, format::BlockFree,
               format::BlockFreeRequested, format::BlockFreeCompleted, format::SegmentAlloc,
               format::SegmentFree, format::SegmentMap, format::SegmentUnmap, format::Oom,
               format::OomDetail, format::DriverAlloc, format::DriverFree, format::DriverFailure,
               format::DeviceSample, format::AllocatorCall>(random(), event, job);
    }
    CHECK_FALSE(job.Ask({.memory_fraction = 0.5}).estimates.empty());
  }
}

}  // namespace
}  // namespace vramshim::testing

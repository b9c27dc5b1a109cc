// What survives when the oldest segments go, and what it costs.
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <catch2/catch_test_macros.hpp>
#include <catch2/generators/catch_generators.hpp>
#include <csignal>
#include <fstream>
#include <map>
#include <random>

#include "tests/recorder/recording_fixture.h"

namespace vramshim {
namespace {

using format::Kind;

// What is open, as sizes by address and kind, with the sums that the recorder calls gauges.
struct State {
  void Apply(const Event& event) {
    const uint64_t key = event.fields[0];
    const uint64_t size = event.fields[1];
    switch (event.kind) {
      case Kind::kBlockAlloc:
        allocated += blocks[key] = size;
        break;
      case Kind::kBlockFreeRequested:
        allocated -= std::exchange(blocks.at(key), 0);
        break;
      case Kind::kBlockFreeCompleted:
      case Kind::kBlockFree:
        allocated -= blocks.extract(key).mapped();
        break;
      case Kind::kSegmentMap:
        for (uint64_t page = key; page < key + size; ++page) pages[page] = event.fields[2];
        break;
      case Kind::kSegmentUnmap:
        pages.erase(pages.lower_bound(key), pages.lower_bound(key + size));
        break;
      default:
        break;
    }
  }
  bool operator==(const State&) const = default;

  std::map<uint64_t, uint64_t> blocks;
  std::map<uint64_t, uint64_t> pages;
  uint64_t allocated = 0;
};

struct Moments {
  void Apply(const Event& event) {
    end.Apply(event);
    if (end.allocated > allocated_peak.allocated) allocated_peak = end;
    if (end.pages.size() > reserved_peak.pages.size()) reserved_peak = end;
    if (event.kind == Kind::kOom) ooms[event.fields[0]] = end;
  }

  State end, allocated_peak, reserved_peak;
  std::map<uint64_t, State> ooms;
};

// Reuses a few addresses, frees late, and maps and unmaps ranges that cut across each other.
template <typename Emit>
void RunRandomProgram(uint32_t seed, Emit emit) {
  std::mt19937_64 random(seed);
  State state;
  const auto perform = [&](const auto& fields) {
    state.Apply(Event::Of(fields));
    emit(fields);
  };
  uint64_t ooms = 0;
  for (int turn = 0; turn < 400'000; ++turn) {
    const uint64_t key = 1 + (random() % 200);
    const auto block = state.blocks.find(key);
    if (random() % 10'000 == 0) {
      perform(format::Oom{++ooms});
    } else if (random() % 20 == 0) {
      const uint64_t limit = key + 1 + (random() % 12);
      const bool mapped = state.pages.contains(key);
      uint64_t end = key;
      while (end < limit && state.pages.contains(end) == mapped) ++end;
      mapped ? perform(format::SegmentUnmap{key, end - key})
             : perform(format::SegmentMap{key, end - key, random()});
    } else if (block == state.blocks.end()) {
      perform(format::BlockAlloc{key, 1 + (random() % 1000), random(), random()});
    } else if (block->second == 0) {
      perform(format::BlockFreeCompleted{key});
    } else {
      random() % 4 == 0 ? perform(format::BlockFreeRequested{key})
                        : perform(format::BlockFree{key});
    }
  }
}

uint64_t ResidentBytes() {
  uint64_t pages = 0;
  std::ifstream("/proc/self/statm") >> pages >> pages;
  return pages * getpagesize();
}

// Uses up the budget with events that leave nothing behind.
void Churn(uint64_t bytes) {
  for (uint64_t written = 0; written < bytes; written += 16) {
    recorder::Write({.device = 0},
                    format::AllocatorTotals{HashMix(1, written), HashMix(2, written)});
  }
}

TEST_CASE_METHOD(RecordingFixture, "trimmed history is exact at the end, the peaks and kept OOMs") {
  const uint32_t seed = GENERATE(1, 2);
  options.max_size = 2 << 20;
  Record([&] {
    RunRandomProgram(seed, [](const auto& fields) { recorder::Write({.device = 0}, fields); });
    if (seed % 2 == 0) raise(SIGKILL);
  });
  Moments truth;
  RunRandomProgram(seed, [&](const auto& fields) { truth.Apply(Event::Of(fields)); });
  const Contents contents(root);
  Moments replayed;
  for (const Event& event : contents.events) replayed.Apply(event);

  REQUIRE(contents.info.trimmed);
  REQUIRE(contents.events.size() < 250'000);
  CHECK(contents.OfKind(Kind::kLoss).empty());
  CHECK(replayed.end == truth.end);
  CHECK(replayed.allocated_peak == truth.allocated_peak);
  CHECK(replayed.reserved_peak == truth.reserved_peak);
  CHECK(contents.info.ooms == truth.ooms.size());
  CHECK(replayed.ooms.contains(1));
  CHECK(replayed.ooms.contains(truth.ooms.size()));
  for (const auto& [number, state] : replayed.ooms) CHECK(state == truth.ooms.at(number));
}

TEST_CASE_METHOD(RecordingFixture, "the coarse curve covers what was trimmed") {
  options.max_size = 2 << 20;
  Record([&] {
    const recorder::Origin origin = {.stack = workload::StackAt("leak", 88), .device = 0};
    for (uint64_t step = 1; step <= 1000; ++step) {
      recorder::Write(origin, format::BlockAlloc{step, 512});
      recorder::EndStep({});
      Churn(1000);
      usleep(100);
    }
    Churn(3 << 20);
  });
  const Contents contents(root);
  const std::vector<Event> curve = contents.OfKind(Kind::kCurvePoint);
  REQUIRE(curve.size() >= 50);
  CHECK(curve.size() <= 512);
  for (const Event& event : curve)
    CHECK(event.As<format::CurvePoint>().lowest == (event.step + 1) * 512);
  CHECK(curve.back().As<format::CurvePoint>().highest == 512'000);
  CHECK(contents.OfKind(Kind::kBlockAlloc).at(700).step == 700);
}

TEST_CASE_METHOD(RecordingFixture, "a checkpoint tells what a stack held before its survivors") {
  options.max_size = 2 << 20;
  Record([&] {
    const recorder::Origin origin = {.stack = workload::StackAt("epochs", 88), .device = 0};
    for (uint64_t key = 1; key <= 300; ++key) recorder::Write(origin, format::BlockAlloc{key, key});
    for (uint64_t key = 1; key <= 300; ++key) recorder::Write(origin, format::BlockFree{key});
    for (uint64_t key = 1; key <= 200; ++key) recorder::Write(origin, format::BlockAlloc{key, 8});
    Churn(3 << 20);
  });
  const Contents contents(root);
  std::vector<Event> pasts = contents.OfKind(Kind::kSitePast);
  std::erase_if(pasts,
                [&](const Event& each) { return contents.symbols.frame(each.stack).line != 88; });
  REQUIRE(pasts.size() == 1);
  const auto past = pasts[0].As<format::SitePast>();
  CHECK(std::tie(past.largest, past.most, past.freed, past.most_then) ==
        std::tuple(300, 300, 300, 300));
}

TEST_CASE_METHOD(RecordingFixture,
                 "the smallest budget holds at every moment, in bytes and files") {
  options.max_size = recorder::kMinBudget;
  const pid_t child = Spawn([&] { workload::StartThreads(2, 1'500'000, *progress); });
  workload::DiskUse most;
  // Stopping it makes each look at the folder a look at one moment.
  for (int status = 0; kill(child, SIGSTOP) == 0 && waitpid(child, &status, WUNTRACED) == child &&
                       WIFSTOPPED(status);) {
    const workload::DiskUse use = workload::MeasureFolder(root);
    most = {std::max(most.files, use.files), std::max(most.bytes, use.bytes)};
    kill(child, SIGCONT);
    usleep(1000);
  }
  CHECK(most.bytes <= recorder::kMinBudget);
  CHECK(most.bytes > recorder::kMinBudget * 3 / 4);
  CHECK(most.files <= 16);
  CHECK(workload::Check(root).fault == kNoFault);
}

TEST_CASE_METHOD(RecordingFixture,
                 "a million live blocks stay exact, and what does not fit says so") {
  const bool fit = GENERATE(true, false);
  options.max_size = fit ? recorder::kMinBudget : 2 << 20;
  const uint64_t blocks = fit ? 1'000'000 : 100'000;
  REQUIRE(Record([&] {
            const uint64_t before = ResidentBytes();
            recorder::Write({.device = 0}, format::BlockAlloc{1, 1 << 30});
            for (uint64_t block = 1; block < blocks; ++block) {
              recorder::Write({.device = 0},
                              format::BlockAlloc{block * 512, 512, fit ? 500 : HashMix(0, block)});
            }
            Churn(options.max_size);
            progress->threads[0].returned = ResidentBytes() - before;
          }) == 0);
  const Contents contents(root);
  REQUIRE(contents.info.trimmed);
  CHECK(workload::MeasureFolder(root).bytes <= options.max_size);
  CHECK(progress->threads[0].returned < 160 << 20);
  CHECK(contents.OfKind(Kind::kBlockAlloc).at(0).As<format::BlockAlloc>().size == 1 << 30);
  const auto over_budget =
      std::ranges::count_if(contents.OfKind(Kind::kLoss), [](const Event& loss) {
        return loss.As<format::Loss>().cause ==
               static_cast<uint64_t>(format::LossCause::kOverBudget);
      });
  CHECK(over_budget == (fit ? 0 : 1));
  CHECK((contents.OfKind(Kind::kBlockAlloc).size() == blocks) == fit);
}

TEST_CASE_METHOD(RecordingFixture, "a label is kept for as long as its block is, and no longer") {
  options.max_size = 4 << 20;
  constexpr uint64_t kAtPeak = 1, kLive = 2, kNoBlock = 3;
  REQUIRE(Record([&] {
            const auto make = [](uint64_t address, uint64_t size) {
              recorder::Write({.device = 0}, format::BlockAlloc{address, size});
              for (uint64_t role : {0, 1}) {
                recorder::Write({}, format::BlockLabel{.address = address, .role = role});
              }
            };
            make(kAtPeak, 1 << 30);
            recorder::Write({.device = 0}, format::BlockFree{kAtPeak});
            make(kLive, 512);
            recorder::Write({}, format::BlockLabel{.address = kNoBlock});
            for (uint64_t address = 100; address < 10'000; ++address) {
              make(address, 512);
              recorder::Write({.device = 0}, format::BlockFree{address});
            }
            Churn(2 * options.max_size);
          }) == 0);
  const Contents contents(root);
  REQUIRE(contents.info.trimmed);
  std::multimap<uint64_t, uint64_t> roles;
  for (const Event& event : contents.OfKind(Kind::kBlockLabel)) {
    roles.emplace(event.As<format::BlockLabel>().address, event.As<format::BlockLabel>().role);
  }
  REQUIRE(roles.size() == 2);
  CHECK(roles == std::multimap<uint64_t, uint64_t>{{kAtPeak, 1}, {kLive, 1}});
}

TEST_CASE_METHOD(RecordingFixture, "endless new code and endless OOMs cost no more with time") {
  options.max_size = 4 << 20;
  constexpr uint32_t kRounds = 240'000;
  REQUIRE(Record([&] {
            for (uint32_t round = 0; round < kRounds; ++round) {
              const std::string name = "compiled_" + std::to_string(HashMix(0, round));
              const recorder::Origin origin = {.stack = workload::StackAt(name, round + 1),
                                               .device = 0};
              recorder::Write(origin, format::BlockAlloc{round + 1U, 512});
              recorder::Write(origin, format::Oom{round, HashMix(1, round), HashMix(2, round)});
              if (round % 100'000 != 0) recorder::Write(origin, format::BlockFree{round + 1U});
              if (round == kRounds / 3) progress->threads[0].returned = ResidentBytes();
            }
            progress->threads[1].returned = ResidentBytes();
          }) == 0);
  CHECK(progress->threads[1].returned < progress->threads[0].returned + (4 << 20));
  const Contents contents(root);
  REQUIRE(contents.info.trimmed);
  REQUIRE(contents.OfKind(Kind::kLoss).empty());
  CHECK(contents.info.ooms == kRounds);
  CHECK(contents.OfKind(Kind::kOom).front().fields[0] == 0);
  CHECK(std::ranges::all_of(contents.OfKind(Kind::kBlockAlloc), [&](const Event& event) {
    const Frame& frame = contents.symbols.frame(event.stack);
    return frame.line == event.fields[0] && contents.symbols.text(frame.file) == "train.py" &&
           contents.symbols.text(frame.function) ==
               "compiled_" + std::to_string(HashMix(0, frame.line - 1));
  }));
}

}  // namespace
}  // namespace vramshim

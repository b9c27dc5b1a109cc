#include "reader/analysis/moments/account.h"

#include <catch2/catch_test_macros.hpp>
#include <random>
#include <sstream>

#include "reader/analysis/moments/moment.h"
#include "reader/analysis/verdict/summary.h"
#include "reader/output/text/account.h"
#include "tests/reader/events.h"

namespace vramshim::testing {
namespace {

using enum RowKind;
using format::kUnknown;

constexpr uint64_t kTotal = 16 * kGiB;
constexpr uint64_t kContextBytes = 300 * kMiB;
constexpr uint64_t kBase = uint64_t{1} << 40;

format::DeviceSample Sample(uint64_t held, uint64_t others = kGiB) {
  const uint64_t own = held + kContextBytes;
  return {0, own + others, kTotal - own - others, kTotal + (500 * kMiB), own, others, 0};
}

Events& Start(Events& events) {
  events.process.facts["layer.driver"] = "on";
  events.process.device_facts[0]["device.bytes"] = std::to_string(kTotal);
  return events.Add(format::DriverContexts{.count = 1});
}

void CheckSum(const Account& account) {
  uint64_t sum = 0;
  for (const AccountRow& row : account.rows) sum += row.bytes.value_or(0);
  if (account.total) REQUIRE(sum - account.not_resident == *account.total);
}

Account At(Events& events, std::string_view moment) {
  const StateAtMoment state = FindState(events.reading(), *ParseMoment(moment), 0).value();
  const Account account = AccountFor(state.devices.at(0), events.process, events.symbols,
                                     state.failure ? state.failure->device_free : std::nullopt);
  CheckSum(account);
  return account;
}

ProcessSummary Summary(Events& events) {
  Sites sites(events.symbols);
  return Summarize(events.reading(), {}, sites).value();
}

std::string Text(const Account& account) {
  std::ostringstream text;
  TextWriter out(text, false);
  WriteAccount(account, out);
  return text.str();
}

TEST_CASE("The nearest steady sample is corrected for what was recorded since") {
  Events events;
  Start(events).Add(Sample(0, 5 * kGiB)).Wait(1'000'000'000);
  events.DriverAlloc(kBase, 2 * kGiB).Add(Sample(123), format::kUnsteady).DriverFree(kBase);
  events.Add(Sample(0)).Add(Sample(0, 7 * kGiB));

  const Account account = At(events, "peak");
  CHECK(account.total == kTotal);
  CHECK(account.Bytes(kLibrary) == 2 * kGiB);
  CHECK(account.Bytes(kContext) == kContextBytes);
  CHECK(account.Bytes(kOtherProcesses) == kGiB);
  CHECK(account.Bytes(kFree) == kTotal - (3 * kGiB) - kContextBytes);
  CHECK(account.Bytes(kLive) == std::nullopt);
  CHECK(Text(account).ends_with("3 ms later, and corrected for a recorded change of 2.00 GiB.\n"));
}

TEST_CASE("A sample from when the process had other contexts is not used") {
  Events events;
  Start(events).DriverAlloc(kBase, kGiB).DriverFree(kBase).Add(format::DriverContexts{});
  events.Add(format::DeviceSample{0, 0, kTotal, kTotal, kUnknown, kUnknown, 0});
  const Account account = At(events, "peak");
  CHECK(account.Bytes(kFree) == std::nullopt);
  CHECK(account.Bytes(kUnsplit) == kTotal - kGiB);
  CHECK_FALSE(account.why_not_measured.empty());
}

TEST_CASE("What the program was told is free overrules a stale sample") {
  Events events;
  Start(events).DriverAlloc(kBase, kGiB).Segment(kBase, kGiB).Alloc(kBase, 600 * kMiB);
  events.Alloc(kBase + (600 * kMiB), 100 * kMiB);
  events.Add(format::BlockFreeRequested{kBase + (600 * kMiB)}).Add(Sample(kGiB));
  events.Oom(kGiB, 10 * kMiB);
  const Account account = At(events, "oom");
  CHECK(account.Bytes(kWaiting) == 100 * kMiB);
  CHECK(account.Bytes(kFreeCache) == 324 * kMiB);
  CHECK(account.Bytes(kLibrary) == 0);
  CHECK(account.Bytes(kFree) == 10 * kMiB);
  CHECK(account.Bytes(kOtherProcesses) == std::nullopt);
  CHECK(account.Bytes(kUnsplit) == kTotal - kGiB - (10 * kMiB));
}

TEST_CASE("An OOM in the middle of many has the sample that follows it") {
  Events events;
  Start(events);
  for (uint64_t i = 1; i <= 9; ++i) {
    events.Wait(1'000'000'000).Oom(kTotal, kUnknown).Add(Sample(0, i * kGiB));
  }
  CHECK(At(events, "oom:5").Bytes(kOtherProcesses) == 5 * kGiB);
}

TEST_CASE("Managed memory that is not resident is taken off, and no context is made up") {
  Events events;
  Start(events).DriverAlloc(kBase, 40 * kGiB).Add(Sample(2 * kGiB));
  const Account account = At(events, "end");
  CHECK(account.not_resident == (38 * kGiB) - kContextBytes);
  CHECK(account.Bytes(kContext) == std::nullopt);
  CHECK(account.Bytes(kOtherProcesses) == kGiB);
}

TEST_CASE("Blocks without segments are not counted again as the driver's memory") {
  Events events;
  Start(events).DriverAlloc(kBase, kGiB).Alloc(kBase + kMiB, kMiB).DriverAlloc(2 * kBase, kMiB);
  const Account account = At(events, "end");
  CHECK(account.Bytes(kFreeCache) == kGiB - kMiB);
  CHECK(account.Bytes(kLibrary) == kMiB);
}

TEST_CASE("Only a segment that lost its mapping is asleep") {
  constexpr uint64_t kKey = uint64_t{1} << 63;
  Events events;
  Start(events).Map(kBase, 2 * kGiB).Alloc(kBase, kGiB + kMiB);
  CHECK(At(events, "end").asleep == 0);

  for (const uint64_t half : {0, 1}) {
    events.Add(format::DriverAlloc{kKey + half, kGiB, 1});
    events.Add(format::DriverMap{kBase + (half * kGiB), kGiB, kKey + half});
  }
  events.Step().Add(format::DriverUnmap{kBase + kGiB}).DriverFree(kKey + 1);
  CHECK(At(events, "step:1").asleep == 0);
  const Account account = At(events, "end");
  CHECK(account.asleep == kGiB);
  CHECK(account.Bytes(kLive) == kGiB);
  CHECK(account.Bytes(kFreeCache) == 0);
}

TEST_CASE("Polled counters give usage, peaks, a curve and OOMs, but no holders") {
  Events events;
  events.Add(format::AllocatorSample{kGiB, 2 * kGiB, kGiB});
  events.Add(format::AllocatorSample{3 * kGiB, 6 * kGiB, 5 * kGiB}).Add(Sample(6 * kGiB));
  events.Oom(kGiB, kUnknown).Add(format::AllocatorSample{2 * kGiB, 4 * kGiB, kUnknown});
  const ProcessSummary summary = Summary(events);
  const DeviceSummary& device = summary.devices.at(0);
  CHECK(device.basis == Basis::kCounters);
  CHECK(device.at_end.allocated == 2 * kGiB);
  CHECK(device.peak_allocated == 5 * kGiB);
  CHECK(device.peak_reserved == 6 * kGiB);
  CHECK(std::ranges::max(device.curve) == 5 * kGiB);
  CHECK_FALSE(device.peak_holders.measured);
  CHECK(summary.ooms.at(0).failure.usage.allocated == 3 * kGiB);
  CHECK(device.end_account.Bytes(kContext) == kContextBytes);
  CHECK(device.end_account.Bytes(kLibrary) == std::nullopt);
}

TEST_CASE("A log of the device alone gives a peak and a curve") {
  Events events;
  for (const uint64_t used : {kGiB, 9 * kGiB, 2 * kGiB}) {
    events.Add(format::DeviceSample{0, used, kUnknown, kTotal, kUnknown, kUnknown, kUnknown});
  }
  events.Oom(kGiB, kUnknown);
  const ProcessSummary summary = Summary(events);
  const DeviceSummary& device = summary.devices.at(0);
  CHECK_FALSE(device.has_allocator);
  CHECK(HighestPeak(summary) == 9 * kGiB);
  CHECK(std::ranges::max(device.curve) == 9 * kGiB);
  CHECK(device.peak_account.Bytes(kFree) == 7 * kGiB);
  CHECK(device.peak_account.Bytes(kUnsplit) == 9 * kGiB);
}

TEST_CASE("The host's peaks count children, and leave out the file cache") {
  Events events;
  events.Device(format::kHostDevice);
  events.Add(format::HostSample{.resident = 3 * kGiB});
  events.Add(format::HostSample{.resident = 2 * kGiB, .children = 2 * kGiB});
  events.Add(format::HostSample{.resident = kGiB, .children = kUnknown});
  events.Add(format::CgroupSample{0, 5 * kGiB, 0, kUnknown, 0});
  events.Add(format::CgroupSample{0, 8 * kGiB, 7 * kGiB, kUnknown, 1});
  const ProcessSummary summary = Summary(events);
  CHECK(summary.devices.empty());
  CHECK(summary.host.process.value().peak.resident == 2 * kGiB);
  CHECK(summary.host.process.value().last.children == std::nullopt);
  CHECK(summary.host.cgroup.value().peak.used == 5 * kGiB);
  CHECK(summary.host.cgroup.value().last.oom_kills == 1);
}

TEST_CASE("The rows add up whatever the samples say") {
  std::mt19937_64 random(4);
  const auto figure = [&] { return random() % 4 == 0 ? kUnknown : random() % kTotal; };
  for (int round = 0; round < 2000; ++round) {
    Events events;
    Start(events);
    for (int i = 0; i < 2; ++i) {
      events.DriverAlloc(kBase << i, random() % (kTotal / 2));
      events.Add(format::DeviceSample{0, figure(), figure(), figure(), figure(), figure(), 0});
      events.Oom(kGiB, figure()).DriverFree(kBase);
    }
    for (const std::string_view moment : {"peak", "oom:1", "end"}) At(events, moment);
  }
}

}  // namespace
}  // namespace vramshim::testing

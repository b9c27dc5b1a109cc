#include "reader/input/read_ahead.h"

#include <catch2/catch_test_macros.hpp>
#include <catch2/generators/catch_generators.hpp>
#include <utility>

namespace vramshim {
namespace {

constexpr uint64_t kEventsBetweenVisits = 5000;

// Gives numbered events one by one, and now and then notes how far its reader has got.
class Counting final : public EventStream {
 public:
  struct Shared {
    uint64_t read = 0;
    std::vector<uint64_t> lags;
  };

  Counting(uint64_t count, absl::Status end, Shared& shared, AwaitReader await_reader)
      : count_(count), end_(std::move(end)), shared_(shared), await_(std::move(await_reader)) {}

  absl::StatusOr<std::span<const Event>> Next() override {
    if (event_.sequence == count_) {
      if (!end_.ok()) return end_;
      return std::span<const Event>();
    }
    if (++event_.sequence % kEventsBetweenVisits == 0 && await_()) {
      shared_.lags.push_back(event_.sequence - shared_.read);
    }
    return std::span<const Event>(&event_, 1);
  }
  double Progress() const override { return event_.sequence == count_ ? 1 : 0; }

 private:
  uint64_t count_;
  absl::Status end_;
  Shared& shared_;
  AwaitReader await_;
  Event event_;
};

std::unique_ptr<EventStream> CountAhead(uint64_t count, Counting::Shared& shared,
                                        const absl::Status& end = {}) {
  return ReadAhead([&](AwaitReader await_reader) {
    return std::make_unique<Counting>(count, end, shared, std::move(await_reader));
  });
}

// Returns how the stream ended, or nothing if it was left or came out of order.
std::optional<absl::Status> ReadUpTo(uint64_t limit, EventStream& stream, uint64_t& read) {
  while (read < limit) {
    const auto events = stream.Next();
    if (!events.ok() || events->empty()) return events.status();
    for (const Event& event : *events) {
      if (event.sequence != ++read) return std::nullopt;
    }
  }
  return std::nullopt;
}

TEST_CASE("reading ahead gives every event in order, and then the stream's own end") {
  const uint64_t count = GENERATE(0, 1, 512, 513, 100'000);
  const absl::Status end = GENERATE(absl::OkStatus(), absl::DataLossError("torn"));
  Counting::Shared shared;
  const auto stream = CountAhead(count, shared, end);
  CHECK(ReadUpTo(UINT64_MAX, *stream, shared.read) == end);
  CHECK(shared.read == count);
  CHECK(stream->Progress() == 1);
  CHECK(ReadUpTo(UINT64_MAX, *stream, shared.read) == end);

  // It touched what is shared only once the reader had caught up to within a batch.
  CHECK(shared.lags.size() == count / kEventsBetweenVisits);
  for (const uint64_t lag : shared.lags) CHECK(lag <= 512);
}

TEST_CASE("a reader that leaves early is not visited again") {
  const uint64_t limit = GENERATE(0, 1, 2000, 12'000);
  Counting::Shared shared;
  ReadUpTo(limit, *CountAhead(UINT64_MAX, shared), shared.read);
  CHECK(shared.lags.size() == shared.read / kEventsBetweenVisits);
}

}  // namespace
}  // namespace vramshim

#include "reader/analysis/views/hindsight.h"

#include <utility>

#include "absl/status/status_macros.h"

namespace vramshim {

absl::StatusOr<Hindsight> LookAhead(const Reading& reading) {
  auto categories = std::make_unique<Categories>(reading.symbols, reading.source.info());
  ABSL_ASSIGN_OR_RETURN(const auto model, Replay(reading, *categories));
  return Hindsight{std::move(categories), model->first_time_ns(), model->now().time_ns};
}

}  // namespace vramshim

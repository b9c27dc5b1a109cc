// The form in which the page gets its data, be it from its own file or from `serve`.
//
// A parcel is a zlib stream of a JSON text and then any number of named columns of numbers. A text
// is its length and its bytes, and a column is its name, its length and its numbers. Lengths and
// numbers are unsigned LEB128. source/data/parcels.js reads it.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>

#include "absl/functional/function_ref.h"
#include "reader/output/json/writer.h"

namespace vramshim::page {

class Parcel {
 public:
  // `write` writes one JSON object.
  explicit Parcel(absl::FunctionRef<void(JsonWriter&)> write);

  // JavaScript holds numbers exactly only up to 2^53.
  void Add(std::string_view name, std::span<const uint64_t> values);
  // Each as its difference from the one before, which it is not below.
  void AddRising(std::string_view name, std::span<const uint64_t> values);
  // The same for any order, with the sign in the lowest bit.
  void AddChanging(std::string_view name, std::span<const uint64_t> values);

  std::string Pack() const;

 private:
  void Put(uint64_t number);
  void Put(std::string_view text);

  std::string bytes_;
};

// One that says, in place of an answer, why there is none.
std::string PackUnavailable(std::string_view reason);

}  // namespace vramshim::page

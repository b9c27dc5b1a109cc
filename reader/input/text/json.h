// JSON objects as rows of text, so that one reader serves a format's JSON and its CSV.
#pragma once

#include <cstdint>
#include <initializer_list>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "reader/input/text/text_reader.h"

namespace vramshim::text {

// Picks the named fields out of an object. A string is unescaped, null and what is absent are
// empty, and any other value is its JSON, to be parsed in turn. Python's NaN is let through.
class JsonFields {
 public:
  // The names must outlive it.
  explicit JsonFields(std::span<const std::string_view> names);
  JsonFields(std::initializer_list<std::string_view> names)
      : JsonFields(std::span(names.begin(), names.size())) {}
  ~JsonFields();

  // If the text is no object, all fields are empty and error() says why.
  bool Parse(std::string_view json);
  std::string_view error() const;

  // In the order of the names. Valid until the next Parse.
  std::span<const std::string_view> values() const;
  // For one of the names.
  std::string_view operator[](std::string_view name) const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

// The values in an array, in the same manner. None if the text is no array.
std::vector<std::string> JsonItems(std::string_view json);

// Streams the objects of an array, of JSON Lines, or of an array within an outer object.
class JsonRecords {
 public:
  static constexpr int kMaxDepth = 64;

  // `list_keys` are the fields of an outer object that may hold the records.
  JsonRecords(TextReader& text, std::vector<std::string_view> list_keys)
      : text_(text), list_keys_(std::move(list_keys)) {}

  // False at the end. A broken line of JSON Lines is skipped, and a broken array is an error.
  absl::StatusOr<bool> Next(JsonFields& record);

  // The outer object up to its list, if there is one.
  const std::string& envelope() const { return envelope_; }
  bool cut_short() const { return cut_short_; }
  // What was skipped, in words. Empty if nothing was.
  std::string DescribeSkipped() const;
  // "FILE has, in record N, `what`".
  absl::Status Error(std::string_view what) const;

 private:
  enum class Found : uint8_t { kRecord, kList, kBroken, kEnd };

  absl::StatusOr<std::optional<char>> SkipSeparators();
  absl::StatusOr<Found> TakeObject(JsonFields& record);
  absl::Status SkipLine();

  TextReader& text_;
  std::vector<std::string_view> list_keys_;
  std::string envelope_;
  bool in_list_ = false;
  bool cut_short_ = false;
  bool after_skip_ = false;
  uint64_t count_ = 0;
  uint64_t skipped_ = 0;
  uint64_t first_skipped_ = 0;
};

// Whether a decoded head is JSON, perhaps after a title, with all of these keys.
bool HasJsonKeys(std::string_view head, std::initializer_list<std::string_view> keys);

}  // namespace vramshim::text

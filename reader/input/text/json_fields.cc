#include <simdjson.h>

#include <algorithm>
#include <array>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/ascii.h"
#include "reader/input/text/json.h"

namespace vramshim::text {
namespace {

using simdjson::error_code;
using simdjson::SUCCESS;

// By the first character, since simdjson gives NaN no type.
[[gnu::always_inline]] inline error_code TextOf(simdjson::ondemand::value value,
                                                std::string_view& text) {
  std::string_view token = value.raw_json_token();
  if (token.starts_with('"')) return value.get_string(true).get(text);
  if (token.starts_with('{') || token.starts_with('[')) return value.raw_json().get(text);
  while (!token.empty() && absl::ascii_isspace(token.back())) token.remove_suffix(1);
  text = token.starts_with("null") ? "" : token;
  return SUCCESS;
}

}  // namespace

struct JsonFields::State {
  error_code Parse(std::string_view json) {
    padded.resize(std::max(padded.size(), json.size() + simdjson::SIMDJSON_PADDING));
    std::ranges::copy(json, padded.begin());
    simdjson::ondemand::document document;
    simdjson::ondemand::object object;
    if (auto failed = parser.iterate(padded.data(), json.size(), padded.size()).get(document)) {
      return failed;
    }
    if (auto failed = document.get_object().get(object)) return failed;
    size_t position = 0;
    for (auto each : object) {
      simdjson::ondemand::field field;
      if (auto failed = std::move(each).get(field)) return failed;
      const size_t place = PlaceOf(field.escaped_key(), position++);
      if (place == values.size()) continue;
      if (auto failed = TextOf(field.value(), values[place])) return failed;
    }
    return document.at_end() ? SUCCESS : simdjson::TRAILING_CONTENT;
  }

  // The records of a file have their keys in one order, so the last one's is tried first.
  size_t PlaceOf(std::string_view key, size_t position) {
    auto& [last_key, place] = last_order[position % last_order.size()];
    if (key != last_key) {
      const auto found = places.find(key);
      place = found == places.end() ? values.size() : found->second;
      last_key = key;
    }
    return place;
  }

  absl::flat_hash_map<std::string_view, size_t> places;
  std::array<std::pair<std::string, size_t>, 64> last_order;
  std::vector<std::string_view> values;
  simdjson::ondemand::parser parser;
  std::string padded;
  error_code error = SUCCESS;
};

JsonFields::JsonFields(std::span<const std::string_view> names)
    : state_(std::make_unique<State>()) {
  for (size_t i = 0; i < names.size(); ++i) state_->places[names[i]] = i;
  state_->values.resize(names.size());
  state_->last_order.fill({"", names.size()});
}

JsonFields::~JsonFields() = default;

bool JsonFields::Parse(std::string_view json) {
  std::ranges::fill(state_->values, std::string_view());
  state_->error = state_->Parse(json);
  if (state_->error != SUCCESS) std::ranges::fill(state_->values, std::string_view());
  return state_->error == SUCCESS;
}

std::string_view JsonFields::error() const {
  return state_->error == simdjson::UTF8_ERROR ? "text that is not UTF-8" : "broken JSON";
}

std::span<const std::string_view> JsonFields::values() const { return state_->values; }

std::string_view JsonFields::operator[](std::string_view name) const {
  return state_->values[state_->places.at(name)];
}

std::vector<std::string> JsonItems(std::string_view json) {
  const simdjson::padded_string padded(json);
  simdjson::ondemand::parser parser;
  simdjson::ondemand::document document;
  simdjson::ondemand::array array;
  if (parser.iterate(padded).get(document) != SUCCESS ||
      document.get_array().get(array) != SUCCESS) {
    return {};
  }
  std::vector<std::string> items;
  for (auto each : array) {
    simdjson::ondemand::value value;
    std::string_view text;
    if (each.get(value) != SUCCESS || TextOf(value, text) != SUCCESS) return {};
    items.emplace_back(text);
  }
  return items;
}

}  // namespace vramshim::text

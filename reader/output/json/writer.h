// Writes JSON as it goes.
#pragma once

#include <concepts>
#include <iosfwd>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/functional/function_ref.h"

namespace vramshim {

// Text may be any bytes: what is not UTF-8 becomes U+FFFD. An empty optional is null, and so is
// a number that is not finite. Each top-level value ends its line, which gives JSON Lines too.
class JsonWriter {
 public:
  using Body = absl::FunctionRef<void()>;

  explicit JsonWriter(std::ostream& out) : out_(out) {}

  JsonWriter& Key(std::string_view key);
  void Object(Body body) { Nest('{', body, '}'); }
  void Array(Body body) { Nest('[', body, ']'); }
  // What `body` writes stays on one line.
  void OneLine(Body body);
  void OneLineObject(Body body) {
    OneLine([&] { Object(body); });
  }

  void Null() { Scalar("null"); }
  void Value(std::string_view text);
  void Value(double number);
  void Value(std::same_as<bool> auto flag) { Scalar(flag ? "true" : "false"); }
  template <std::integral Number>
    requires(!std::same_as<Number, bool>)
  void Value(Number number) {
    Scalar(std::to_string(number));
  }
  template <typename Item>
  void Value(const std::optional<Item>& item) {
    item ? Value(*item) : Null();
  }
  template <typename Item>
  void Value(const std::vector<Item>& items) {
    OneLine([&] {
      Array([&] {
        for (const Item& item : items) Value(item);
      });
    });
  }

  template <typename Item>
  void Field(std::string_view key, const Item& item) {
    Key(key).Value(item);
  }
  // An object whose fields `write(*item)` gives, or null.
  template <typename Item, typename Write>
  void ObjectOrNull(const std::optional<Item>& item, Write write) {
    item ? Object([&] { write(*item); }) : Null();
  }

  // An object with a field for each entry of a map.
  template <typename Map>
  void Entries(std::string_view key, const Map& map) {
    Key(key).Object([&] {
      for (const auto& [name, value] : map) Field(name, value);
    });
  }

  // An array with an object for each item, whose fields `write(item)` gives.
  void Objects(const auto& items, auto write) {
    Array([&] {
      for (const auto& item : items) Object([&] { write(item); });
    });
  }
  void Objects(std::string_view key, const auto& items, auto write) {
    Key(key).Objects(items, write);
  }
  // The same, with a line for each.
  void OneLineObjects(std::string_view key, const auto& items, auto write) {
    Key(key).Array([&] {
      for (const auto& item : items) OneLineObject([&] { write(item); });
    });
  }

 private:
  void Nest(char open, Body body, char close);
  void Scalar(std::string_view text);
  void Quote(std::string_view text);
  void BeginValue();
  void EndValue();
  void BreakLine();

  std::ostream& out_;
  std::string pending_;
  int depth_ = 0;
  std::optional<int> one_line_depth_;
  bool is_first_ = true;
  bool after_key_ = false;
};

}  // namespace vramshim

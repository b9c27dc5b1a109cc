// Plain structs to bytes and back, for one build of the reader: this is no file format.
#pragma once

#include <concepts>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>
#include <vector>

#include "reader/input/symbols.h"

// Names all of a struct's fields, in its namespace. It stops compiling when the struct gains one.
#define VRAMSHIM_PACKED(Type, ...)                         \
  template <typename Archive, typename Item>               \
    requires std::same_as<std::remove_const_t<Item>, Type> \
  void VisitFields(Archive& archive, Item& item) {         \
    auto& [__VA_ARGS__] = item;                            \
    archive(__VA_ARGS__);                                  \
  }

namespace vramshim {

template <typename Item>
concept PackedAsNumber = std::is_integral_v<Item> || std::is_enum_v<Item>;

class Packer {
 public:
  void operator()(const auto&... items) { (Put(items), ...); }
  std::string Take() && { return std::move(bytes_); }

 private:
  void PutNumber(uint64_t number) {
    for (; number >= 0x80; number >>= 7) bytes_ += static_cast<char>(number | 0x80);
    bytes_ += static_cast<char>(number);
  }
  template <typename Item>
  void Put(const Item& item) {
    if constexpr (PackedAsNumber<Item>) {
      PutNumber(static_cast<uint64_t>(item));
    } else if constexpr (std::convertible_to<Item, std::string_view>) {
      PutNumber(item.size());
      bytes_ += item;
    } else if constexpr (requires { item.has_value(); }) {
      Put(item.has_value());
      if (item) Put(*item);
    } else if constexpr (requires { item.begin(); }) {
      PutNumber(item.size());
      for (const auto& each : item) Put(each);
    } else if constexpr (requires { item.second; }) {
      (*this)(item.first, item.second);
    } else {
      VisitFields(*this, item);
    }
  }

  std::string bytes_;
};

// Takes any bytes at all.
class Unpacker {
 public:
  // A string_view points into `symbols` if they are given, and otherwise into `bytes`.
  explicit Unpacker(std::string_view bytes, Symbols* symbols = nullptr)
      : rest_(bytes), symbols_(symbols) {}

  void operator()(auto&... items) { (Get(items), ...); }
  // Whether the bytes were just what was asked for.
  bool done() const { return ok_ && rest_.empty(); }

 private:
  uint64_t GetNumber() {
    uint64_t number = 0;
    for (int shift = 0; shift < 64 && !rest_.empty(); shift += 7) {
      const auto byte = static_cast<uint8_t>(rest_.front());
      rest_.remove_prefix(1);
      number |= uint64_t{byte & 0x7fU} << shift;
      if (byte < 0x80) return number;
    }
    ok_ = false;
    return 0;
  }
  size_t GetCount() {
    const uint64_t count = GetNumber();
    ok_ = ok_ && count <= rest_.size();
    return ok_ ? count : 0;
  }
  std::string_view GetText() {
    const size_t size = GetCount();
    const std::string_view text = rest_.substr(0, size);
    rest_.remove_prefix(size);
    return text;
  }
  void Get(std::string& text) { text = GetText(); }
  void Get(std::string_view& text) {
    text = GetText();
    if (symbols_ != nullptr) text = symbols_->text(symbols_->Intern(text));
  }
  template <typename Item>
  void Get(std::optional<Item>& item) {
    if (GetNumber() != 0) Get(item.emplace());
  }
  template <typename Item>
  void Get(std::vector<Item>& items) {
    for (size_t left = GetCount(); left != 0 && ok_; --left) Get(items.emplace_back());
  }
  template <typename Key, typename Value, typename Less>
  void Get(std::map<Key, Value, Less>& items) {
    for (size_t left = GetCount(); left != 0 && ok_; --left) {
      Key key;
      Get(key);
      Get(items[std::move(key)]);
    }
  }
  template <typename Item>
  void Get(Item& item) {
    if constexpr (PackedAsNumber<Item>) {
      item = static_cast<Item>(GetNumber());
    } else {
      VisitFields(*this, item);
    }
  }

  std::string_view rest_;
  Symbols* symbols_;
  bool ok_ = true;
};

}  // namespace vramshim

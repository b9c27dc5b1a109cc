#include "reader/output/page/parcel.h"

#include <zlib.h>

#include <algorithm>
#include <new>
#include <sstream>
#include <utility>

namespace vramshim::page {

Parcel::Parcel(absl::FunctionRef<void(JsonWriter&)> write) {
  std::ostringstream text;
  JsonWriter json(text);
  json.OneLine([&] { write(json); });
  Put(text.view());
}

void Parcel::Add(std::string_view name, std::span<const uint64_t> values) {
  Put(name);
  Put(values.size());
  for (const uint64_t value : values) Put(value);
}

void Parcel::AddRising(std::string_view name, std::span<const uint64_t> values) {
  Put(name);
  Put(values.size());
  uint64_t before = 0;
  for (const uint64_t value : values) {
    const uint64_t rise = std::max(value, before) - before;
    Put(rise);
    before += rise;
  }
}

void Parcel::AddChanging(std::string_view name, std::span<const uint64_t> values) {
  Put(name);
  Put(values.size());
  uint64_t before = 0;
  for (const uint64_t value : values) {
    Put(value >= before ? 2 * (value - before) : (2 * (before - value)) - 1);
    before = value;
  }
}

std::string Parcel::Pack() const {
  constexpr int kLevel = 4;  // Higher ones take twice as long and save little.
  uLongf size = compressBound(bytes_.size());
  std::string packed(size, '\0');
  if (compress2(reinterpret_cast<Bytef*>(packed.data()), &size,
                reinterpret_cast<const Bytef*>(bytes_.data()), bytes_.size(), kLevel) != Z_OK) {
    throw std::bad_alloc();
  }
  packed.resize(size);
  return packed;
}

void Parcel::Put(uint64_t number) {
  for (; number >= 128; number >>= 7) bytes_ += static_cast<char>(number | 128);
  bytes_ += static_cast<char>(number);
}

void Parcel::Put(std::string_view text) {
  Put(text.size());
  bytes_ += text;
}

std::string PackUnavailable(std::string_view reason) {
  return Parcel([&](JsonWriter& json) { json.Object([&] { json.Field("unavailable", reason); }); })
      .Pack();
}

}  // namespace vramshim::page

// Results that were slow to get, kept in the user's cache folder between runs of the reader.
#pragma once

#include <cstdint>
#include <map>
#include <mutex>
#include <optional>
#include <string>
#include <string_view>

namespace vramshim {

// A hash that changes with the file, and is zero if there is none.
uint64_t StampOfFile(const std::string& path);
// A hash that changes with any file in the folder. Nothing if the folder cannot be read.
std::optional<uint64_t> StampOfFolder(const std::string& folder);

// One file of entries, which only this build of the reader finds. Whatever goes wrong with it,
// the entry is merely missing. Any thread may use it.
class Cache {
 public:
  // `name` is all that its entries have in common, such as their purpose and the options.
  explicit Cache(std::string_view name);

  // Only if it was stored with the same stamp, which must cover all else that it depends on.
  std::optional<std::string> Find(const std::string& key, uint64_t stamp);
  void Store(const std::string& key, uint64_t stamp, std::string value);
  // Also removes the least recently used files, once the folder is over its bound.
  void Save();

  struct Entry {
    uint64_t stamp = 0;
    std::string value;
  };

 private:
  std::mutex mutex_;
  std::string path_;  // Empty if there is no cache.
  std::map<std::string, Entry> entries_;
  bool changed_ = false;
};

}  // namespace vramshim

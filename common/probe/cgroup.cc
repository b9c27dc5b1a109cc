#include "common/probe/cgroup.h"

#include <algorithm>
#include <cstdio>
#include <cstring>

namespace vramshim::probe {
namespace {

class Joined {
 public:
  Joined(std::string_view first, std::string_view second) {
    std::snprintf(text_, sizeof(text_), "%.*s%.*s", static_cast<int>(first.size()), first.data(),
                  static_cast<int>(second.size()), second.data());
  }
  const char* c_str() const { return text_; }

 private:
  char text_[PATH_MAX];
};

bool NamesMemory(std::string_view list) {
  while (!list.empty()) {
    if (TakeUntil(list, ',') == "memory") return true;
  }
  return false;
}

// mountinfo writes a space as \040.
std::string_view Unescape(std::string_view text, char (&out)[PATH_MAX]) {
  size_t size = 0;
  for (; !text.empty() && size < sizeof(out); ++size) {
    const bool is_escape = text[0] == '\\' && text.size() >= 4;
    out[size] = static_cast<char>(
        is_escape ? (text[1] & 7) << 6 | (text[2] & 7) << 3 | (text[3] & 7) : text[0]);
    text.remove_prefix(is_escape ? 4 : 1);
  }
  return {out, size};
}

Figure ReadNumber(const Joined& path) {
  Lines lines(path.c_str());
  std::string_view line;
  return lines.Next(line) ? LeadingNumber(line) : std::nullopt;
}

Figure Room(const CgroupMemory& memory) {
  if (!memory.used || !memory.limit) return std::nullopt;
  const uint64_t held = *memory.used - std::min(memory.reclaimable.value_or(0), *memory.used);
  return *memory.limit - std::min(held, *memory.limit);
}

}  // namespace

Cgroup::Cgroup(const char* root) {
  // Where both versions are mounted, the first has the memory controller if it names it.
  Joined group("", "");
  Lines groups(Joined(root, "/proc/self/cgroup").c_str());
  for (std::string_view line; !is_v1_ && groups.Next(line);) {
    TakeUntil(line, ':');
    const std::string_view controllers = TakeUntil(line, ':');
    is_v1_ = NamesMemory(controllers);
    if (is_v1_ || controllers.empty()) group = Joined(line, "/");
  }
  // A group outside our cgroup namespace starts with "/..".
  if (*group.c_str() == '\0' || std::strstr(group.c_str(), "/../") != nullptr) return;

  Lines mounts(Joined(root, "/proc/self/mountinfo").c_str());
  for (std::string_view line; mounts.Next(line);) {
    for (int skipped = 0; skipped < 3; ++skipped) TakeUntil(line, ' ');
    char buffers[2][PATH_MAX];
    std::string_view top = Unescape(TakeUntil(line, ' '), buffers[0]);
    const std::string_view mount = Unescape(TakeUntil(line, ' '), buffers[1]);
    while (!line.empty() && TakeUntil(line, ' ') != "-") {
    }
    const std::string_view type = TakeUntil(line, ' ');
    TakeUntil(line, ' ');
    if (is_v1_ ? type != "cgroup" || !NamesMemory(line) : type != "cgroup2") continue;

    // A container sees only the part of the tree from `top` down.
    if (top == "/") top = "";
    std::string_view below = group.c_str();
    if (!below.starts_with(top) || below.size() == top.size() || below[top.size()] != '/') continue;
    below.remove_prefix(top.size());
    while (below.ends_with('/')) below.remove_suffix(1);
    const Joined mount_point(root, mount);
    mount_size_ = std::strlen(mount_point.c_str());
    std::snprintf(folder_, sizeof(folder_), "%s", Joined(mount_point.c_str(), below).c_str());
  }
}

CgroupMemory Cgroup::ReadLevel(std::string_view folder) const {
  CgroupMemory memory = {
      .used = ReadNumber({folder, is_v1_ ? "/memory.usage_in_bytes" : "/memory.current"}),
      .limit = ReadNumber({folder, is_v1_ ? "/memory.limit_in_bytes" : "/memory.max"})};
  // Version 1 writes "no limit" as nearly 2^63.
  if (memory.limit >= uint64_t{1} << 62) memory.limit.reset();
  Figure active;
  Figure inactive;
  ReadFigures(Joined(folder, "/memory.stat").c_str(),
              {{is_v1_ ? "total_active_file" : "active_file", &active},
               {is_v1_ ? "total_inactive_file" : "inactive_file", &inactive}});
  memory.reclaimable = Sum(active, inactive);
  // Version 1 counts a kill only in its victim's own group.
  const Joined events =
      is_v1_ ? Joined(folder_, "/memory.oom_control") : Joined(folder, "/memory.events");
  ReadFigures(events.c_str(), {{"oom_kill", &memory.oom_kills}});
  return memory;
}

CgroupMemory Cgroup::Read() const {
  CgroupMemory best;
  for (std::string_view level = folder(); !level.empty() && level.size() >= mount_size_;) {
    const CgroupMemory memory = ReadLevel(level);
    if (!best.used || (Room(memory) && (!Room(best) || Room(memory) < Room(best)))) best = memory;
    level = {level.data(), level.rfind('/') == std::string_view::npos ? 0 : level.rfind('/')};
  }
  return best;
}

}  // namespace vramshim::probe

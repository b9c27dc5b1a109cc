// Takes user names, hosts and home folders out of text.
#pragma once

#include <array>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "reader/input/source.h"

namespace vramshim::bundle {

// A name becomes "user1", "host2" and so on, the same one everywhere, and a home folder "~".
class Redactor {
 public:
  // Learns from the facts of the processes, and from the machine that this runs on.
  Redactor(const std::vector<const ProcessInfo*>& processes,
           const std::vector<std::string>& other_words);

  std::string Apply(std::string_view text) const;
  // For "name=value": facts that the reader acts on keep their values.
  std::string ApplyToFact(std::string_view text) const;

 private:
  struct Secret {
    std::string text;
    std::string stand_in;
    bool is_whole_word;
  };

  void LearnFrom(const ProcessInfo& process);
  void LearnFromCommand(std::string_view command);
  void AddUser(const std::string& name);
  void AddHome(std::string_view folder);
  void AddHost(std::string_view name);
  // Returns the stand-in, or nothing for a name that tells nothing.
  std::string AddName(std::string_view name, std::string_view kind, std::string stand_in = "");
  void Add(Secret secret);
  const Secret* FindAt(std::string_view text, size_t at) const;

  std::array<std::vector<Secret>, 256> secrets_;  // By first byte in lower case, longest first.
  std::map<std::string, std::string> stand_ins_;
  std::map<std::string_view, int> counts_;
};

}  // namespace vramshim::bundle

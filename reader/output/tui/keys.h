// Keys as the views see them: a printable one is its character.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace vramshim::tui {

namespace key {
inline constexpr std::string_view kUp = "Up", kDown = "Down", kLeft = "Left", kRight = "Right",
                                  kPageUp = "PageUp", kPageDown = "PageDown", kHome = "Home",
                                  kEnd = "End", kEnter = "Enter", kEscape = "Escape", kTab = "Tab",
                                  kBackTab = "BackTab", kBackspace = "Backspace",
                                  kRedraw = "Redraw";
}  // namespace key

// Removes the whole keys from the front of `bytes`, and drops those that mean nothing here.
// With `is_all`, no more bytes are on their way, and an escape is the key of that name.
std::vector<std::string> TakeKeys(std::string& bytes, bool is_all);

// Moves `place`, which is at most `last`, if that is what the key is for. Returns whether it was.
bool Navigate(std::string_view pressed, size_t page, size_t last, size_t& place);

}  // namespace vramshim::tui

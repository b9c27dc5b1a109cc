#include "reader/output/reports/labels.h"

#include "absl/strings/str_cat.h"
#include "reader/output/json/common.h"

namespace vramshim {

std::string DescribeLabel(const Label& label) {
  std::string text(label.name);
  for (const std::string_view part : {label.shape, label.dtype}) {
    if (!part.empty()) absl::StrAppend(&text, text.empty() ? "" : " ", part);
  }
  return text;
}

void WriteLabel(const Label& label, JsonWriter& json) {
  constexpr std::string_view kRoles[] = {"parameter", "gradient", "optimizer_state", "buffer"};
  json.OneLine([&] {
    json.Object([&] {
      json.Field("name", label.name);
      json.Field("shape", IfAny(label.shape));
      json.Field("dtype", IfAny(label.dtype));
      json.Field("role", IfAny(label.role ? kRoles[static_cast<size_t>(*label.role)] : ""));
    });
  });
}

void WriteCategories(const CategoryBytes& categories, JsonWriter& json) {
  json.OneLine([&] {
    json.Object([&] {
      for (size_t i = 0; i < kCategoryCount; ++i) {
        json.Field(CategoryKey(static_cast<Category>(i)), categories.bytes[i]);
      }
    });
  });
}

}  // namespace vramshim

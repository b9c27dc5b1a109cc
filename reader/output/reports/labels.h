// A block's label and categories, wherever they are shown.
#pragma once

#include <string>

#include "reader/analysis/program/category.h"
#include "reader/analysis/program/label.h"
#include "reader/output/json/writer.h"

namespace vramshim {

std::string DescribeLabel(const Label& label);  // "head.weight [10, 64] float32"

// These write a value.
void WriteLabel(const Label& label, JsonWriter& json);
void WriteCategories(const CategoryBytes& categories, JsonWriter& json);

}  // namespace vramshim

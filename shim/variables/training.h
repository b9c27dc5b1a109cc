// What the job's models, optimizers and settings say: the role of each storage, and a few facts.
#pragma once

#include <cstdint>
#include <optional>

#include "recorder/record_kinds.h"
#include "shim/variables/search.h"

namespace vramshim::shim::variables {

class Training {
 public:
  Training(Search& search, Tensors& tensors, Deadline& deadline)
      : search_(search), tensors_(tensors), deadline_(deadline) {}

  void LearnRoles();
  std::optional<format::TensorRole> RoleOf(uint64_t address);

  // Those of walk_facts.h. The frames are the failure's, outermost first.
  void WriteFacts(const recorder::Pages<Frame>& failing);

 private:
  struct Role {
    uint64_t key;  // The storage's address.
    format::TensorRole role;
  };
  struct Size {
    uint64_t trainable = 0, frozen = 0, on_gpu = 0;
    uint64_t first_address = 0;  // Tells a copy from another wrapper of the same weights.

    uint64_t bytes() const { return trainable + frozen; }
  };

  template <typename Visit>
  void ForEach(TypeKind kind, Visit visit);
  template <typename Visit>
  void ForEachStorage(Object tensor, Visit visit, int depth = 3);
  template <typename Visit>
  void ForEachModuleIn(Object model, Visit visit);
  template <typename Visit>
  void ForEachWeightIn(Object model, Visit visit);
  void Assign(Object tensor, format::TensorRole role);
  Size SizeOf(Object model);
  Object Unwrapped(Object model, uint64_t bytes);
  void DescribeModels();
  void DescribeModel(Object model, const Size& size);
  void DescribeOptimizer();
  void DescribeBatch(const recorder::Pages<Frame>& failing);
  Object FirstTensorIn(Object object, int depth);

  Search& search_;
  Tensors& tensors_;
  Deadline& deadline_;
  Table<Role> roles_;
};

}  // namespace vramshim::shim::variables

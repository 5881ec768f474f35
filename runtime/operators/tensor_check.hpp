#pragma once

#include <cstdint>
#include <string_view>

#include "args/quant_args.hpp"
#include "warpkiln/tensor.hpp"

namespace warpkiln {

/// Throws InvalidArgument: "<operation>: <argument> <problem>".
[[noreturn]] void refuse(std::string_view operation, std::string_view argument,
                         std::string_view problem);

/// What an operator needs of a vector, a matrix or a stack of matrices.
struct TensorRule {
  DType dtype;
  const Dims& shape;
  std::string_view shape_names;  ///< "[E, T, D]".
  bool is_column_major = false;
  /// In bytes, a power of two: of the pointer, and of each stride but the contiguous one.
  std::int64_t alignment = 4;
  bool is_written = false;
};

/// A tensor that has passed its rule. Checking allocates only to throw.
class CheckedTensor {
 public:
  CheckedTensor(std::string_view operation, std::string_view argument, const Tensor& tensor,
                const TensorRule& rule);

  const device::StridedRows& rows() const { return rows_; }

  /// Refuses a tensor whose span of memory meets that of `other`.
  void require_apart_from(const CheckedTensor& other) const;

 private:
  [[noreturn]] void fail(std::string_view problem) const { refuse(operation_, argument_, problem); }

  void check_description(const Tensor& tensor, const TensorRule& rule) const;
  void check_memory(const Tensor& tensor, const TensorRule& rule);

  std::string_view operation_;
  std::string_view argument_;
  device::StridedRows rows_{};
  std::uintptr_t begin_ = 0;
  std::uintptr_t end_ = 0;
};

}  // namespace warpkiln

#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <optional>
#include <span>
#include <string_view>
#include <utility>
#include <variant>

#include "args/quant_args.hpp"
#include "runtime/scale_columns.hpp"
#include "warpkiln/tensor.hpp"

namespace warpkiln {

/// Throws InvalidArgument: "<operation>: <argument> <problem>".
[[noreturn]] void refuse(std::string_view operation, std::string_view argument,
                         std::string_view problem);

[[noreturn]] void refuse_value(std::string_view operation, std::string_view argument,
                               const std::variant<std::int64_t, float>& value,
                               std::string_view need);

/// Else "<argument> is <value>, but must be <need>".
template <typename Number>
void require_value(bool holds, std::string_view operation, std::string_view argument, Number value,
                   std::string_view need) {
  if (!holds) refuse_value(operation, argument, value, need);
}

/// `rows` is the operator's own hint about its rows, and `rows_name` what it calls that.
inline void check_hints(std::string_view operation, std::string_view rows_name,
                        std::optional<std::int64_t> rows, std::optional<int> max_sms) {
  if (rows) require_value(*rows >= 0, operation, rows_name, *rows, "0 or more");
  if (max_sms) require_value(*max_sms > 0, operation, "max_sms", *max_sms, "positive");
}

/// The activation's limit as kernels take it: infinity for none.
inline float checked_limit(std::string_view operation, std::optional<float> limit) {
  const float value = limit.value_or(std::numeric_limits<float>::infinity());
  require_value(value > 0, operation, "limit", value, "positive");
  return value;
}

/// The shape of the tensor that decides a call's sizes, with its rank checked and nothing negative.
class ShapeCheck {
 public:
  ShapeCheck(std::string_view operation, std::string_view argument, const Tensor& tensor,
             std::size_t rank, std::string_view rank_rule = {})
      : operation_(operation), argument_(argument), shape_(tensor.shape) {
    if (shape_.size() != rank) refuse_rank(rank, rank_rule);
    for (const std::int64_t extent : shape_) require(extent >= 0, "no extent may be negative");
  }

  std::int64_t operator[](std::size_t axis) const { return shape_[axis]; }

  /// Else "<argument> has shape [...], but <need>".
  void require(bool holds, std::string_view need) const {
    if (!holds) refuse_shape(need);
  }

  /// Of the first extent.
  void require_experts(std::int64_t most) const {
    if (shape_[0] > most) refuse_experts(most);
  }

  [[noreturn]] void refuse_shape(std::string_view need) const;

 private:
  [[noreturn]] void refuse_rank(std::size_t rank, std::string_view rule) const;
  [[noreturn]] void refuse_experts(std::int64_t most) const;

  std::string_view operation_;
  std::string_view argument_;
  const Dims& shape_;
};

inline constexpr std::string_view not_on_gpu = "is in host memory, but must be on the GPU";

/// What an operator needs of a tensor.
struct TensorRule {
  std::string_view operation;
  std::string_view argument;
  DType dtype;
  std::span<const std::int64_t> leading_extents{};
  std::int64_t last_extent;
  std::string_view shape_names;  ///< "[E, T, D]".
  bool is_column_major = false;
  /// In bytes, a power of two: of the pointer, and of each stride but the contiguous one.
  std::int64_t alignment = 4;
  bool is_written = false;

  TensorRule written() const {
    TensorRule rule = *this;
    rule.is_written = true;
    return rule;
  }
};

/// Rows that kernels move 16 bytes at a time.
inline TensorRule rows_rule(std::string_view operation, std::string_view argument, DType dtype,
                            std::span<const std::int64_t> rows, std::int64_t width,
                            std::string_view shape_names) {
  return {operation, argument, dtype, rows, width, shape_names, false, 16};
}

/// The scales of such rows.
inline TensorRule scales_rule(std::string_view operation, std::string_view argument,
                              std::span<const std::int64_t> rows, std::int64_t width,
                              ScaleLayout layout) {
  const auto [dtype, count] = ScaleColumns::of(width, layout);
  return {operation,
          argument,
          dtype,
          rows,
          count,
          "that of scale_tensor()",
          layout != ScaleLayout::row_major};
}

/// An int32 for each expert.
inline TensorRule counts_rule(std::string_view operation, std::string_view argument,
                              std::int64_t experts) {
  return {operation, argument, DType::int32, {}, experts, "[E]"};
}

/// A value for each slot of each token.
inline TensorRule slots_rule(std::string_view operation, std::string_view argument, DType dtype,
                             std::span<const std::int64_t> tokens, std::int64_t top_k) {
  return {operation, argument, dtype, tokens,
          top_k,     "[M, k]", false, static_cast<std::int64_t>(size_of(dtype))};
}

enum class TensorFault {
  memory,
  dtype,
  shape,
  stride_count,
  null_pointer,
  pointer_alignment,
  not_contiguous,
  stride_range,
  stride_alignment,
  overlaps_itself,
};

[[noreturn]] void refuse(const Tensor& tensor, const TensorRule& rule, TensorFault fault);

/// A tensor that has passed its rule. The checks run at every launch, so they are inline, where
/// the rule's constants fold away, and the messages are not.
class CheckedTensor {
 public:
  /// One that was left out.
  CheckedTensor() = default;

  [[gnu::always_inline]] CheckedTensor(const Tensor& tensor, const TensorRule& rule)
      : operation_(rule.operation), argument_(rule.argument) {
    const auto& leading = rule.leading_extents;
    bool has_shape = tensor.shape.size() == leading.size() + 1 &&
                     tensor.shape[leading.size()] == rule.last_extent;
    bool is_empty = rule.last_extent == 0;
    for (std::size_t axis = 0; axis < leading.size(); ++axis) {
      has_shape = has_shape && tensor.shape[axis] == leading[axis];
      is_empty = is_empty || leading[axis] == 0;
    }
    if (tensor.memory != Memory::gpu) refuse(tensor, rule, TensorFault::memory);
    if (tensor.dtype != rule.dtype) refuse(tensor, rule, TensorFault::dtype);
    if (!has_shape) refuse(tensor, rule, TensorFault::shape);
    if (tensor.strides.size() != tensor.shape.size())
      refuse(tensor, rule, TensorFault::stride_count);
    if (!is_empty) check_memory(tensor, rule);
  }

  const device::StridedRows& rows() const { return rows_; }

  /// A matrix, without its first rows.
  device::StridedRows rows_from(std::int64_t row) const {
    return {static_cast<std::byte*>(rows_.data) + row * row_bytes_, 0, rows_.stride};
  }

  /// Refuses a tensor whose span of memory meets that of any other.
  template <typename... Others>
  void require_apart_from(const CheckedTensor& other, const Others&... others) const {
    if (begin_ < other.end_ && other.begin_ < end_) {
      refuse_overlap(operation_, argument_, other.argument_);
    }
    (require_apart_from(others), ...);
  }

 private:
  /// More than a GPU can address.
  static constexpr std::int64_t max_span = std::int64_t{1} << 48;

  struct Axis {
    std::int64_t extent = 1;
    std::int64_t stride = 0;
  };

  /// Counted from the last. The stride of an axis of one element means nothing, and reads as 0.
  static Axis axis_from_end(const Tensor& tensor, std::size_t index) {
    if (index >= tensor.shape.size()) return {};
    const std::size_t axis = tensor.shape.size() - 1 - index;
    return {tensor.shape[axis], tensor.shape[axis] > 1 ? tensor.strides[axis] : 0};
  }

  [[noreturn]] static void refuse_overlap(std::string_view operation, std::string_view argument,
                                          std::string_view other);

  [[gnu::always_inline]] void check_memory(const Tensor& tensor, const TensorRule& rule) {
    const auto address = reinterpret_cast<std::uintptr_t>(tensor.data);
    if (address == 0) refuse(tensor, rule, TensorFault::null_pointer);
    if ((address & (rule.alignment - 1)) != 0) refuse(tensor, rule, TensorFault::pointer_alignment);

    const Axis inner = axis_from_end(tensor, rule.is_column_major ? 1 : 0);
    const Axis middle = axis_from_end(tensor, rule.is_column_major ? 0 : 1);
    const Axis outer = axis_from_end(tensor, 2);
    if (inner.extent > 1 && inner.stride != 1) refuse(tensor, rule, TensorFault::not_contiguous);

    const auto element_size = static_cast<std::int64_t>(size_of(rule.dtype));
    std::int64_t span = inner.extent;
    const auto add_axis = [&](Axis axis) {
      if (axis.extent == 1) return;
      std::int64_t reach = 0;
      if (axis.stride < 0 || __builtin_mul_overflow(axis.extent - 1, axis.stride, &reach) ||
          reach > max_span) {
        refuse(tensor, rule, TensorFault::stride_range);
      }
      if ((axis.stride * element_size & (rule.alignment - 1)) != 0) {
        refuse(tensor, rule, TensorFault::stride_alignment);
      }
      if (rule.is_written && axis.stride < span) refuse(tensor, rule, TensorFault::overlaps_itself);
      span += reach;
    };
    // A fourth axis may lie before, between or after the other two.
    const Axis fourth = rule.leading_extents.size() < 3 ? Axis{} : axis_from_end(tensor, 3);
    std::array<Axis, 3> by_stride{fourth, middle, outer};
    for (const std::size_t first : {1, 0, 1}) {
      if (by_stride[first].stride > by_stride[first + 1].stride)
        std::swap(by_stride[first], by_stride[first + 1]);
    }
    for (const Axis& axis : by_stride) add_axis(axis);

    rows_ = {const_cast<void*>(tensor.data), outer.stride, middle.stride};
    row_bytes_ = (rule.is_column_major ? 1 : middle.stride) * element_size;
    begin_ = address;
    end_ = address + span * element_size;
  }

  std::string_view operation_;
  std::string_view argument_;
  device::StridedRows rows_{};
  std::int64_t row_bytes_ = 0;
  std::uintptr_t begin_ = 0;
  std::uintptr_t end_ = 0;
};

CheckedTensor check_workspace(std::string_view operation, const Tensor& workspace,
                              std::int64_t needed_bytes);

}  // namespace warpkiln

#include "runtime/operators/tensor_check.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <string>

#include "warpkiln/errors.hpp"

namespace warpkiln {
namespace {

/// More than a GPU can address.
constexpr std::int64_t max_span = std::int64_t{1} << 48;

std::string text_of(const Dims& dims) { return fmt::format("[{}]", fmt::join(dims, ", ")); }

struct Axis {
  std::int64_t extent = 1;
  std::int64_t stride = 0;
};

/// Counted from the last. The stride of an axis of one element means nothing, and reads as 0.
Axis axis_from_end(const Tensor& tensor, std::size_t index) {
  if (index >= tensor.shape.size()) return {};
  const std::size_t axis = tensor.shape.size() - 1 - index;
  return {tensor.shape[axis], tensor.shape[axis] > 1 ? tensor.strides[axis] : 0};
}

}  // namespace

void refuse(std::string_view operation, std::string_view argument, std::string_view problem) {
  throw InvalidArgument(fmt::format("{}: {} {}", operation, argument, problem));
}

CheckedTensor::CheckedTensor(std::string_view operation, std::string_view argument,
                             const Tensor& tensor, const TensorRule& rule)
    : operation_(operation), argument_(argument) {
  check_description(tensor, rule);
  const bool is_empty = std::find(rule.shape.begin(), rule.shape.end(), 0) != rule.shape.end();
  if (!is_empty) check_memory(tensor, rule);
}

void CheckedTensor::check_description(const Tensor& tensor, const TensorRule& rule) const {
  if (tensor.memory != Memory::gpu) fail("is in host memory, but must be on the GPU");
  if (tensor.dtype != rule.dtype) {
    fail(fmt::format("is {}, but must be {}", name_of(tensor.dtype), name_of(rule.dtype)));
  }
  if (tensor.shape != rule.shape) {
    fail(fmt::format("has shape {}, but must be {} = {}", text_of(tensor.shape), rule.shape_names,
                     text_of(rule.shape)));
  }
  if (tensor.strides.size() != tensor.shape.size()) {
    fail(fmt::format("has strides {} for shape {}, but needs one for each dimension",
                     text_of(tensor.strides), text_of(tensor.shape)));
  }
}

void CheckedTensor::check_memory(const Tensor& tensor, const TensorRule& rule) {
  const auto address = reinterpret_cast<std::uintptr_t>(tensor.data);
  if (address == 0) fail("is a null pointer");
  if ((address & (rule.alignment - 1)) != 0) {
    fail(fmt::format("is misaligned: {:#x} must be a multiple of {} bytes", address,
                     rule.alignment));
  }
  const auto fail_strides = [&](std::string_view need) {
    fail(fmt::format("has strides {} for shape {}, but {}", text_of(tensor.strides),
                     text_of(tensor.shape), need));
  };

  const Axis inner = axis_from_end(tensor, rule.is_column_major ? 1 : 0);
  const Axis middle = axis_from_end(tensor, rule.is_column_major ? 0 : 1);
  const Axis outer = axis_from_end(tensor, 2);
  if (inner.extent > 1 && inner.stride != 1) {
    fail_strides(rule.is_column_major ? "its columns must be contiguous (column-major)"
                                      : "its last dimension must be contiguous");
  }
  const auto element_size = static_cast<std::int64_t>(size_of(tensor.dtype));
  std::int64_t span = inner.extent;
  const auto [finer, coarser] = std::ranges::minmax(middle, outer, {}, &Axis::stride);
  for (const Axis& axis : {finer, coarser}) {
    if (axis.extent == 1) continue;
    std::int64_t reach = 0;
    if (axis.stride < 0 || __builtin_mul_overflow(axis.extent - 1, axis.stride, &reach) ||
        reach > max_span) {
      fail_strides("they must not be negative or span more than 2^48 elements");
    }
    if ((axis.stride * element_size & (rule.alignment - 1)) != 0) {
      fail_strides(fmt::format("its rows must be aligned to {} bytes", rule.alignment));
    }
    if (rule.is_written && axis.stride < span) fail_strides("an output must not overlap itself");
    span += reach;
  }
  rows_ = {const_cast<void*>(tensor.data), outer.stride, middle.stride};
  begin_ = address;
  end_ = address + span * element_size;
}

void CheckedTensor::require_apart_from(const CheckedTensor& other) const {
  if (begin_ < other.end_ && other.begin_ < end_) {
    fail(fmt::format("overlaps {} in memory, but must be apart from it", other.argument_));
  }
}

}  // namespace warpkiln

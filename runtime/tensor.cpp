#include "warpkiln/tensor.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "args/quant_args.hpp"
#include "generator/arithmetic.hpp"
#include "runtime/scale_columns.hpp"
#include "warpkiln/errors.hpp"

namespace warpkiln {
namespace {

// In the order of the enumerators.
constexpr std::array<std::string_view, 13> dtype_names{
    "bf16", "fp16",  "fp32",  "fp8",    "int32",  "int64", "fp64",
    "int8", "int16", "uint8", "uint16", "uint32", "uint64"};

/// Columns of scales start on 16 bytes, so that TMA can load them.
constexpr std::int64_t column_alignment = 4;

}  // namespace

std::string_view name_of(DType dtype) { return dtype_names.at(static_cast<std::size_t>(dtype)); }

Dims::Dims(std::span<const std::int64_t> values) : size_(values.size()) {
  if (size_ > max_rank) {
    throw InvalidArgument(fmt::format("a tensor has {} dimensions, but at most {} are allowed",
                                      size_, std::size_t{max_rank}));
  }
  std::ranges::copy(values, values_.begin());
}

Tensor Tensor::contiguous(const void* data, DType dtype, const Dims& shape) {
  Dims strides = shape;
  std::uint64_t stride = 1;  // Unsigned: an absurd shape wraps here, and the operator refuses it.
  for (std::size_t axis = shape.size(); axis-- > 0;) {
    strides[axis] = static_cast<std::int64_t>(stride);
    stride *= shape[axis];
  }
  return {data, dtype, shape, strides};
}

Tensor scale_tensor(const void* data, const Dims& values_shape, ScaleLayout layout) {
  const std::size_t rank = values_shape.size();
  const bool is_negative =
      std::ranges::any_of(values_shape, [](std::int64_t extent) { return extent < 0; });
  if (rank < 2 || rank > 3 || is_negative || values_shape[rank - 1] % device::group_size != 0) {
    throw InvalidArgument(fmt::format(
        "the values have shape [{}], but must be [M, D] or [E, T, D] with D a multiple of {}",
        fmt::join(values_shape, ", "), device::group_size));
  }
  const auto columns = ScaleColumns::of(values_shape[rank - 1], layout);
  Dims shape = values_shape;
  shape[rank - 1] = columns.count;
  Tensor scales = Tensor::contiguous(data, columns.dtype, shape);
  if (layout != ScaleLayout::row_major) {
    const std::int64_t column = round_up(shape[rank - 2], column_alignment);
    scales.strides[rank - 1] = column;
    scales.strides[rank - 2] = 1;
    if (rank == 3) scales.strides[0] = column * shape[2];
  }
  return scales;
}

std::size_t scale_bytes(const Dims& values_shape, ScaleLayout layout) {
  const Tensor scales = scale_tensor(nullptr, values_shape, layout);
  const bool is_plain_columns = values_shape.size() == 2 && layout != ScaleLayout::row_major;
  const std::size_t outer = is_plain_columns ? 1 : 0;
  return scales.shape[outer] * scales.strides[outer] * size_of(scales.dtype);
}

}  // namespace warpkiln

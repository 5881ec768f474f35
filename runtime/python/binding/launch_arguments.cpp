#include "runtime/python/binding/launch_arguments.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <tvm/ffi/container/tensor.h>

#include <bit>
#include <cmath>
#include <functional>
#include <numeric>

#include "runtime/operators/tensor_check.hpp"

namespace warpkiln::python {
namespace {

using Kind = Argument::Kind;

/// A type that DType lacks, such as bool, goes as raw bits.
std::optional<DType> storage_type(DLDataType type) {
  if (const auto dtype = dtype_of(type)) return dtype;
  return dtype_of({kDLUInt, static_cast<std::uint8_t>(type.bits * type.lanes), 1});
}

bool is_in_range(std::int64_t value, const device::TypeFacts& type) {
  if (type.size >= sizeof value) return type.kind == 'i' || value >= 0;
  const std::int64_t values = std::int64_t{1} << (8 * type.size);
  return type.kind == 'i' ? value >= -values / 2 && value < values / 2
                          : value >= 0 && value < values;
}

unsigned read_count(std::string_view kernel, std::string_view name, const ffi::AnyView& value) {
  const auto count = value.as<std::int64_t>();
  if (count && std::in_range<unsigned>(*count)) return *count;
  refuse(kernel, name,
         fmt::format("has {}, but needs an int from 0 to 2^32 - 1",
                     count ? std::to_string(*count) : describe(value)));
}

Dim3 read_extent(std::string_view kernel, std::string_view name, const ffi::AnyView& value) {
  const auto* sequence = value.as<ffi::ArrayObj>();
  if (sequence == nullptr) return read_count(kernel, name, value);
  if (sequence->empty() || sequence->size() > 3)
    refuse(kernel, name, "must have 1 to 3 dimensions");
  const auto axis = [&](std::int64_t i) {
    return i < std::ssize(*sequence) ? read_count(kernel, name, sequence->at(i)) : 1;
  };
  return {axis(0), axis(1), axis(2)};
}

}  // namespace

LaunchArguments::LaunchArguments(const KernelInterface& kernel, ffi::PackedArgs values,
                                 bool allows_strides)
    : kernel_(kernel), allows_strides_(allows_strides) {
  kernel.check_count(values.size());
  storage_.resize(values.size());
  arguments_.reserve(values.size());
  for (int index = 0; index < values.size(); ++index) {
    const DLTensor* tensor = tensor_in(values[index]);
    arguments_.push_back(tensor != nullptr ? tensor_argument(index, *tensor)
                                           : scalar_argument(index, values[index]));
  }
}

// It goes as a vector of all the elements from its first to its last.
Argument LaunchArguments::tensor_argument(std::size_t index, const DLTensor& tensor) {
  if (memory_of(tensor) != Memory::gpu) kernel_.refuse(index, not_on_gpu);
  if (gpu_ < 0) gpu_ = tensor.device.device_id;
  if (gpu_ != tensor.device.device_id) {
    kernel_.refuse(index, fmt::format("is on GPU {}, but the first tensor is on GPU {}",
                                      tensor.device.device_id, gpu_));
  }
  const std::optional<DType> dtype = storage_type(tensor.dtype);
  if (!dtype) kernel_.refuse(index, "has elements that are not 1, 2, 4 or 8 bytes wide");
  std::int64_t span = count_elements(tensor);
  if (span > 0 && !ffi::IsContiguous(tensor)) {
    const std::span strides(tensor.strides, tensor.ndim);
    if (!allows_strides_ || *std::ranges::min_element(strides) < 0) {
      kernel_.refuse(
          index, fmt::format("has strides [{}], but must be contiguous. If the kernel "
                             "handles strides (none negative), pass strided=True to its Template",
                             fmt::join(strides, ", ")));
    }
    span = 1;
    for (int axis = 0; axis < tensor.ndim; ++axis) span += (tensor.shape[axis] - 1) * strides[axis];
  }
  return Argument(storage_[index].tensor = {data_of(tensor), *dtype, {span}, {1}});
}

Argument LaunchArguments::scalar_argument(std::size_t index, const ffi::AnyView& value) {
  const device::TypeFacts& type = kernel_.arguments[index].type;
  std::uint64_t& bits = storage_[index].scalar;
  if (type.kind == 'p' && value == nullptr) return {&bits, sizeof bits, Kind::pointer};
  if (const auto real = type.kind == 'f' ? value.try_cast<double>() : std::nullopt) {
    if (type.size == sizeof(double)) {
      bits = std::bit_cast<std::uint64_t>(*real);
      return {&bits, sizeof(double), Kind::floating};
    }
    const auto narrow = static_cast<float>(*real);
    if (std::isinf(narrow) && !std::isinf(*real)) {
      kernel_.refuse_type(index, fmt::to_string(*real));
    }
    bits = std::bit_cast<std::uint32_t>(narrow);
    return {&bits, sizeof(float), Kind::floating};
  }
  const bool takes_integer = type.kind == 'i' || type.kind == 'u';
  if (const auto integer = takes_integer ? value.try_cast<std::int64_t>() : std::nullopt) {
    if (!is_in_range(*integer, type)) kernel_.refuse_type(index, std::to_string(*integer));
    bits = *integer;  // Little-endian, so the low bytes come first.
    return {&bits, std::min<std::size_t>(type.size, sizeof bits), Kind::integer};
  }
  const auto bytes = type.kind == 'o' ? value.try_cast<ffi::Bytes>() : std::nullopt;
  if (!bytes) kernel_.refuse_type(index, describe(value));
  const std::string& kept = storage_[index].bytes = *bytes;
  return {kept.data(), kept.size(), Kind::opaque};
}

LaunchConfig read_launch_config(std::string_view kernel, ffi::PackedArgs values, int gpu) {
  return {.grid = read_extent(kernel, "grid", values[0]),
          .block = read_extent(kernel, "block", values[1]),
          .shared_bytes = read_count(kernel, "shared_bytes", values[2]),
          .stream = current_stream(gpu),
          .pdl = CallReader(kernel).number<bool>("pdl", values[3]).value_or(false)};
}

std::int64_t count_elements(const DLTensor& tensor) {
  return std::reduce(tensor.shape, tensor.shape + tensor.ndim, std::int64_t{1}, std::multiplies());
}

}  // namespace warpkiln::python

#include "runtime/python/binding/interop.hpp"

#include <fmt/format.h>
#include <tvm/ffi/container/tensor.h>
#include <tvm/ffi/dtype.h>
#include <tvm/ffi/extra/c_env_api.h>

#include <array>

#include "runtime/json.hpp"
#include "runtime/operators/tensor_check.hpp"
#include "warpkiln/errors.hpp"

namespace warpkiln::python {
namespace {

struct TypeCode {
  DLDataTypeCode code;
  DType dtype;
  std::size_t bits = 8 * size_of(dtype);
};

constexpr std::array type_codes{
    TypeCode{kDLBfloat, DType::bf16}, TypeCode{kDLFloat8_e4m3fn, DType::fp8},
    TypeCode{kDLFloat, DType::fp32},  TypeCode{kDLInt, DType::int32},
    TypeCode{kDLInt, DType::int64},   TypeCode{kDLFloat, DType::fp16},
    TypeCode{kDLFloat, DType::fp64},  TypeCode{kDLInt, DType::int8},
    TypeCode{kDLInt, DType::int16},   TypeCode{kDLUInt, DType::uint8},
    TypeCode{kDLUInt, DType::uint16}, TypeCode{kDLUInt, DType::uint32},
    TypeCode{kDLUInt, DType::uint64}};

template <typename Type>
void throw_if(const Error& error, const char* name) {
  if (dynamic_cast<const Type*>(&error) == nullptr) return;
  throw ffi::Error(fmt::format("warpkiln.{}", name), message_of(error.what()), "");
}

}  // namespace

std::string message_of(std::string_view bytes) { return Json::parse(text_of(bytes)); }

void rethrow_for_python() {
  try {
    throw;
  } catch (const Error& error) {
    throw_if<InvalidArgument>(error, "InvalidArgument");
    throw_if<Unavailable>(error, "Unavailable");
    throw_if<CompileError>(error, "CompileError");
    throw_if<CacheMiss>(error, "CacheMiss");
    throw_if<TuningError>(error, "TuningError");
    throw_if<DriverError>(error, "DriverError");
    throw ffi::Error("warpkiln.Error", message_of(error.what()), "");
  }
}

std::string describe(const ffi::AnyView& value) {
  if (value == nullptr) return "None";
  if (tensor_in(value) != nullptr) return "a tensor";
  if (value.as<bool>()) return "a bool";
  if (value.as<std::int64_t>()) return "an int";
  if (value.as<double>()) return "a float";
  if (value.try_cast<ffi::String>()) return "a str";
  if (value.try_cast<ffi::Bytes>()) return "bytes";
  return value.as<ffi::ArrayObj>() != nullptr ? "a sequence" : "an object of another type";
}

const DLTensor* tensor_in(const ffi::AnyView& value) {
  return value.type_index() == kTVMFFITensor ? value.cast<DLTensor*>() : nullptr;
}

std::optional<DType> dtype_of(DLDataType type) {
  for (const auto& [code, dtype, bits] : type_codes) {
    if (type.code == code && type.bits == bits && type.lanes == 1) return dtype;
  }
  return std::nullopt;
}

const void* data_of(const DLTensor& tensor) {
  return static_cast<const std::byte*>(tensor.data) + tensor.byte_offset;
}

Memory memory_of(const DLTensor& tensor) {
  const DLDeviceType type = tensor.device.device_type;
  return type == kDLCUDA || type == kDLCUDAManaged ? Memory::gpu : Memory::host;
}

Stream current_stream(int gpu) { return static_cast<Stream>(TVMFFIEnvGetStream(kDLCUDA, gpu)); }

Tensor CallReader::tensor(std::string_view name, const ffi::AnyView& value) {
  const DLTensor* held = tensor_in(value);
  if (held == nullptr) refuse_type(name, value, "a tensor");
  if (memory_of(*held) != Memory::gpu) refuse(operation_, name, not_on_gpu);
  if (gpu_ < 0) {
    gpu_ = held->device.device_id;
    first_ = name;
  } else if (gpu_ != held->device.device_id) {
    refuse(operation_, name,
           fmt::format("is on GPU {}, but {} is on GPU {}", held->device.device_id, first_, gpu_));
  }
  const std::optional<DType> dtype = dtype_of(held->dtype);
  if (!dtype) {
    refuse(operation_, name,
           fmt::format("is {}, which no operator takes",
                       ffi::DLDataTypeToString(held->dtype).c_str()));
  }
  const auto rank = static_cast<std::size_t>(held->ndim);
  if (rank > Dims::max_rank)
    refuse(operation_, name, fmt::format("has too many dimensions: {}", rank));
  const Dims shape(std::span(held->shape, rank));
  if (held->strides == nullptr) return Tensor::contiguous(data_of(*held), *dtype, shape);
  return {data_of(*held), *dtype, shape, Dims(std::span(held->strides, rank))};
}

std::optional<std::int64_t> CallReader::count(std::string_view name,
                                              const ffi::AnyView& value) const {
  const auto held = number<std::int64_t>(name, value);
  if (held) require_value(*held >= 0, operation_, name, *held, "0 or more");
  return held;
}

std::int64_t CallReader::size(std::string_view name, const ffi::AnyView& value,
                              std::int64_t most) const {
  const auto held = number<std::int64_t>(name, value);
  if (!held) refuse_type(name, value, "an int");
  if (*held < 1 || *held > most)
    refuse_value(operation_, name, *held, fmt::format("from 1 to {}", most));
  return *held;
}

void CallReader::refuse_type(std::string_view name, const ffi::AnyView& value,
                             std::string_view wanted) const {
  refuse(operation_, name, fmt::format("is {}, but must be {}", describe(value), wanted));
}

}  // namespace warpkiln::python

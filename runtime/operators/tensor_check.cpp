#include "runtime/operators/tensor_check.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <string>
#include <vector>

#include "warpkiln/errors.hpp"

namespace warpkiln {
namespace {

std::string text_of(const auto& values) { return fmt::format("[{}]", fmt::join(values, ", ")); }

std::string describe(const Tensor& tensor, const TensorRule& rule, TensorFault fault) {
  const auto strides = [&](std::string_view need) {
    return fmt::format("has strides {} for shape {}, but {}", text_of(tensor.strides),
                       text_of(tensor.shape), need);
  };
  std::vector<std::int64_t> shape(rule.leading_extents.begin(), rule.leading_extents.end());
  shape.push_back(rule.last_extent);
  switch (fault) {
    case TensorFault::memory:
      return std::string(not_on_gpu);
    case TensorFault::dtype:
      return fmt::format("is {}, but must be {}", name_of(tensor.dtype), name_of(rule.dtype));
    case TensorFault::shape:
      return fmt::format("has shape {}, but must be {} = {}", text_of(tensor.shape),
                         rule.shape_names, text_of(shape));
    case TensorFault::stride_count:
      return strides("needs one for each dimension");
    case TensorFault::null_pointer:
      return "is a null pointer";
    case TensorFault::pointer_alignment:
      return fmt::format("is misaligned: {} must be a multiple of {} bytes", tensor.data,
                         rule.alignment);
    case TensorFault::not_contiguous:
      return strides(rule.is_column_major ? "its columns must be contiguous (column-major)"
                                          : "its last dimension must be contiguous");
    case TensorFault::stride_range:
      return strides("they must not be negative or span more than 2^48 elements");
    case TensorFault::stride_alignment:
      return strides(fmt::format("its rows must be aligned to {} bytes", rule.alignment));
    case TensorFault::overlaps_itself:
      break;
  }
  return strides("an output must not overlap itself");
}

}  // namespace

void refuse(std::string_view operation, std::string_view argument, std::string_view problem) {
  throw InvalidArgument(fmt::format("{}: {} {}", operation, argument, problem));
}

void refuse_value(std::string_view operation, std::string_view argument,
                  const std::variant<std::int64_t, float>& value, std::string_view need) {
  const std::string text = std::visit([](auto number) { return fmt::to_string(number); }, value);
  refuse(operation, argument, fmt::format("is {}, but must be {}", text, need));
}

void ShapeCheck::refuse_shape(std::string_view need) const {
  refuse(operation_, argument_, fmt::format("has shape {}, but {}", text_of(shape_), need));
}

void ShapeCheck::refuse_rank(std::size_t rank, std::string_view rule) const {
  refuse_shape(rule.empty() ? fmt::format("must have {} dimensions", rank) : rule);
}

void ShapeCheck::refuse_experts(std::int64_t most) const {
  refuse_shape(fmt::format("at most {} experts are allowed", most));
}

void refuse(const Tensor& tensor, const TensorRule& rule, TensorFault fault) {
  refuse(rule.operation, rule.argument, describe(tensor, rule, fault));
}

CheckedTensor check_workspace(std::string_view operation, const Tensor& workspace,
                              std::int64_t needed_bytes) {
  const ShapeCheck shape(operation, "workspace", workspace, 1);
  if (shape[0] < needed_bytes)
    shape.refuse_shape(fmt::format("must hold at least {} bytes", needed_bytes));
  return {workspace, rows_rule(operation, "workspace", DType::uint8, {}, shape[0], "")};
}

void CheckedTensor::refuse_overlap(std::string_view operation, std::string_view argument,
                                   std::string_view other) {
  refuse(operation, argument,
         fmt::format("overlaps {} in memory, but must be apart from it", other));
}

}  // namespace warpkiln

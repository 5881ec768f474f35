#include "runtime/operators/quant_call.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <limits>

#include "runtime/operators/tensor_check.hpp"

namespace warpkiln {
namespace {

constexpr std::int64_t vector_bytes = 16;
constexpr float no_limit = std::numeric_limits<float>::infinity();

/// What the two operators' arguments have in common.
struct Call {
  std::string_view operation;
  std::string_view input_name;
  bool is_gated;
  const Tensor& input;
  const std::optional<Tensor>& masked_m;
  const Tensor& q;
  const Tensor& scales;
  float limit;
  const LaunchHints& hints;
};

/// The input's shape decides E and T.
RowExtent extent_of(const Call& call, const QuantConfig& config) {
  const Dims& shape = call.input.shape;
  const auto refuse_shape = [&](std::string_view need) {
    refuse(call.operation, call.input_name,
           fmt::format("has shape [{}], but {}", fmt::join(shape, ", "), need));
  };
  if (shape.size() != (call.masked_m ? 3 : 2)) {
    refuse_shape("must have 3 dimensions with masked_m, and 2 without");
  }
  const std::int64_t slabs = call.masked_m ? shape[0] : 1;
  const std::int64_t capacity = shape[shape.size() - 2];
  if (slabs < 0 || capacity < 0) refuse_shape("no extent may be negative");
  if (slabs > max_experts) refuse_shape(fmt::format("at most {} experts are allowed", max_experts));
  if (capacity > max_groups || slabs * capacity * config.tiling.groups > max_groups) {
    refuse_shape("q may hold at most 2^36 values");
  }
  return {.experts = call.masked_m ? slabs : 0,
          .capacity = slabs == 0 ? 0 : capacity,
          .max_rows = call.masked_m ? call.hints.max_rows.value_or(slabs * capacity) : capacity};
}

void check_scalars(const Call& call) {
  const auto require = [&](bool holds, std::string_view name, auto value, std::string_view need) {
    if (!holds) refuse(call.operation, name, fmt::format("is {}, but must be {}", value, need));
  };
  require(call.limit > 0, "limit", call.limit, "positive");
  if (const auto rows = call.hints.max_rows) require(*rows >= 0, "max_rows", *rows, "0 or more");
  if (const auto sms = call.hints.max_sms) require(*sms > 0, "max_sms", *sms, "positive");
}

device::QuantArgs check_tensors(const Call& call, const QuantConfig& config,
                                const RowExtent& extent) {
  const bool is_masked = call.masked_m.has_value();
  const std::size_t last = call.input.shape.size() - 1;
  Dims q_shape = call.input.shape;
  q_shape[last] = config.d;
  Dims input_shape = q_shape;
  input_shape[last] *= call.is_gated ? 2 : 1;
  const std::string_view q_names = is_masked ? "[E, T, D]" : "[M, D]";
  const std::string_view gated_names = is_masked ? "[E, T, 2 D]" : "[M, 2 D]";
  const Tensor expected_scales = scale_tensor(nullptr, q_shape, config.scale_layout);

  const CheckedTensor input(call.operation, call.input_name, call.input,
                            {.dtype = DType::bf16,
                             .shape = input_shape,
                             .shape_names = call.is_gated ? gated_names : q_names,
                             .alignment = vector_bytes});
  const CheckedTensor q(call.operation, "q", call.q,
                        {.dtype = DType::fp8,
                         .shape = q_shape,
                         .shape_names = q_names,
                         .alignment = vector_bytes,
                         .is_written = true});
  const CheckedTensor scales(call.operation, "scales", call.scales,
                             {.dtype = expected_scales.dtype,
                              .shape = expected_scales.shape,
                              .shape_names = name_of(config.scale_layout),
                              .is_column_major = config.scale_layout != ScaleLayout::row_major,
                              .is_written = true});
  q.require_apart_from(input);
  scales.require_apart_from(input);
  scales.require_apart_from(q);

  device::RowCounts rows{nullptr, static_cast<int>(extent.experts),
                         static_cast<int>(extent.capacity)};
  if (is_masked) {
    const Dims counts_shape{extent.experts};
    const CheckedTensor counts(
        call.operation, "masked_m", *call.masked_m,
        {.dtype = DType::int32, .shape = counts_shape, .shape_names = "[E]"});
    q.require_apart_from(counts);
    scales.require_apart_from(counts);
    rows.counts = static_cast<const int*>(counts.rows().data);
  }
  return {rows, input.rows(), q.rows(), scales.rows(), call.limit};
}

std::optional<QuantLaunch> plan(const QuantConfig& config, const Occupancy& occupancy,
                                const Call& call) {
  check_scalars(call);
  const RowExtent extent = extent_of(call, config);
  const device::QuantArgs args = check_tensors(call, config, extent);
  if (extent.capacity == 0) return std::nullopt;
  // The GPU spreads CTAs over all SMs, so only a grid of max_sms CTAs leaves the others free.
  const int sms = call.hints.max_sms.value_or(occupancy.sms);
  const int resident = sms < occupancy.sms ? sms : occupancy.sms * occupancy.ctas_per_sm;
  const Geometry geometry = quant_geometry(config, extent, resident);
  return QuantLaunch{args,
                     {.grid = geometry.grid,
                      .block = geometry.threads,
                      .shared_bytes = geometry.shared_bytes,
                      .pdl = call.hints.pdl}};
}

}  // namespace

std::optional<QuantLaunch> plan_launch(const QuantConfig& config, const Occupancy& occupancy,
                                       const QuantizeArgs& args) {
  return plan(config, occupancy,
              {QuantizeArgs::kernel_name, "x", false, args.x, args.masked_m, args.q, args.scales,
               no_limit, args.hints});
}

std::optional<QuantLaunch> plan_launch(const QuantConfig& config, const Occupancy& occupancy,
                                       const SiluMulQuantArgs& args) {
  return plan(config, occupancy,
              {SiluMulQuantArgs::kernel_name, "gateup", true, args.gateup, args.masked_m, args.q,
               args.scales, args.limit.value_or(no_limit), args.hints});
}

}  // namespace warpkiln

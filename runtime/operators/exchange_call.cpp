#include "runtime/operators/exchange_call.hpp"

#include <limits>

#include "runtime/operators/tensor_check.hpp"

namespace warpkiln {
namespace {

struct NamedTensor {
  std::string_view name;
  const Tensor& tensor;
};

/// `tokens` decides M, and `masked` E and T.
device::ExchangeExtent extent_of(std::string_view operation, const ExchangeConfig& config,
                                 const NamedTensor& tokens, const NamedTensor& masked) {
  const ShapeCheck flat(operation, tokens.name, tokens.tensor, 2);
  flat.require(flat[0] <= max_exchange_values / config.h, "M x H may be at most 2^34");
  const ShapeCheck slabs(operation, masked.name, masked.tensor, 3);
  slabs.require_experts(max_exchange_experts);
  slabs.require(slabs[1] <= std::numeric_limits<int>::max() / std::max<std::int64_t>(slabs[0], 1),
                "E x T must be below 2^31");
  return {static_cast<unsigned>(flat[0]), static_cast<unsigned>(slabs[0]),
          static_cast<unsigned>(slabs[1])};
}

}  // namespace

std::optional<PlannedLaunch<device::DispatchArgs>> plan_launch(const ExchangeConfig& config,
                                                               const Occupancy& occupancy,
                                                               const DispatchArgs& args) {
  constexpr std::string_view operation = DispatchArgs::kernel_name;
  require_value(args.first_expert >= 0, operation, "first_expert", args.first_expert, "0 or more");
  const auto extent = extent_of(operation, config, {"x", args.x}, {"recv_x", args.recv_x.values});
  ShapeCheck(operation, "recv_x", args.recv_x.values, 3)
      .require(
          extent.capacity >= extent.tokens,
          "its capacity T must be at least the number of tokens, which may all pick one expert");
  const std::array<std::int64_t, 1> tokens{extent.tokens};
  const std::array<std::int64_t, 2> rows{extent.experts, extent.capacity};
  const DType id_type = config.has_wide_ids ? DType::int64 : DType::int32;

  const CheckedTensor x(args.x, rows_rule(operation, "x", DType::bf16, tokens, config.h, "[M, H]"));
  const CheckedTensor ids(args.topk_ids,
                          slots_rule(operation, "topk_ids", id_type, tokens, config.top_k));
  const CheckedTensor q(
      args.recv_x.values,
      rows_rule(operation, "recv_x", DType::fp8, rows, config.h, "[E, T, H]").written());
  const CheckedTensor scales(
      args.recv_x.scales,
      scales_rule(operation, "recv_x.scales", rows, config.h, config.scale_layout).written());
  const CheckedTensor counts(args.masked_m,
                             counts_rule(operation, "masked_m", extent.experts).written());
  const CheckedTensor places(
      args.places, slots_rule(operation, "places", DType::int32, tokens, config.top_k).written());
  q.require_apart_from(x, ids);
  scales.require_apart_from(x, ids, q);
  counts.require_apart_from(x, ids, q, scales);
  places.require_apart_from(x, ids, q, scales, counts);

  const Geometry geometry =
      dispatch_geometry(config, extent, occupancy.sms * occupancy.ctas_per_sm);
  return {{{extent, args.first_expert, x.rows(), ids.rows(), q.rows(), scales.rows(), places.rows(),
            static_cast<int*>(counts.rows().data)},
           launch_config(geometry, args.pdl)}};
}

std::optional<PlannedLaunch<device::CombineArgs>> plan_launch(const ExchangeConfig& config,
                                                              const Occupancy& /*occupancy*/,
                                                              const CombineArgs& args) {
  constexpr std::string_view operation = CombineArgs::kernel_name;
  const auto extent = extent_of(operation, config, {"places", args.places}, {"y", args.y});
  const std::array<std::int64_t, 1> tokens{extent.tokens};
  const std::array<std::int64_t, 2> rows{extent.experts, extent.capacity};

  const CheckedTensor y(args.y,
                        rows_rule(operation, "y", DType::bf16, rows, config.h, "[E, T, H]"));
  const CheckedTensor weights(
      args.topk_weights, slots_rule(operation, "topk_weights", DType::fp32, tokens, config.top_k));
  const CheckedTensor places(args.places,
                             slots_rule(operation, "places", DType::int32, tokens, config.top_k));
  const CheckedTensor out(
      args.out, rows_rule(operation, "out", DType::bf16, tokens, config.h, "[M, H]").written());
  out.require_apart_from(y, weights, places);
  if (extent.tokens == 0) return std::nullopt;
  return {{{extent, y.rows(), weights.rows(), places.rows(), out.rows()},
           launch_config(combine_geometry(config, extent), args.pdl)}};
}

TokenBucket bucket_of(const ExchangeConfig& /*config*/, const DispatchArgs& args) {
  return TokenBucket::of(args.x.shape[0]);
}

TokenBucket bucket_of(const ExchangeConfig& /*config*/, const CombineArgs& args) {
  return TokenBucket::of(args.places.shape[0]);
}

}  // namespace warpkiln

#pragma once

#include <optional>

#include "args/quant_args.hpp"
#include "generator/kernels/quant_family.hpp"
#include "runtime/operators/variants.hpp"
#include "warpkiln/quant.hpp"

namespace warpkiln {

struct QuantVariants : KernelVariants<QuantConfig, QuantBucket> {
  using KernelVariants::KernelVariants;
};

inline constexpr std::string_view quant_rank_rule =
    "must have 3 dimensions with masked_m, and 2 without";

using QuantLaunch = PlannedLaunch<device::QuantArgs>;

/// Checks a call and lays out its launch, without the GPU. Nothing if there are no rows.
std::optional<QuantLaunch> plan_launch(const QuantConfig& config, const Occupancy& occupancy,
                                       const QuantizeArgs& args);
std::optional<QuantLaunch> plan_launch(const QuantConfig& config, const Occupancy& occupancy,
                                       const SiluMulQuantArgs& args);

/// Nothing with max_sms, because records are made with the whole GPU.
std::optional<QuantBucket> bucket_of(const QuantConfig& config, const QuantizeArgs& args);
std::optional<QuantBucket> bucket_of(const QuantConfig& config, const SiluMulQuantArgs& args);

}  // namespace warpkiln

#pragma once

#include <optional>

#include "generator/kernels/exchange.hpp"
#include "runtime/operators/variants.hpp"
#include "warpkiln/exchange.hpp"

namespace warpkiln {

struct ExchangeVariants : KernelVariants<ExchangeConfig, TokenBucket> {
  using KernelVariants::KernelVariants;
};

/// Checks a call and lays out its launch, without the GPU. Nothing if there is nothing to write.
std::optional<PlannedLaunch<device::DispatchArgs>> plan_launch(const ExchangeConfig& config,
                                                               const Occupancy& occupancy,
                                                               const DispatchArgs& args);
std::optional<PlannedLaunch<device::CombineArgs>> plan_launch(const ExchangeConfig& config,
                                                              const Occupancy& occupancy,
                                                              const CombineArgs& args);

TokenBucket bucket_of(const ExchangeConfig& config, const DispatchArgs& args);
TokenBucket bucket_of(const ExchangeConfig& config, const CombineArgs& args);

}  // namespace warpkiln

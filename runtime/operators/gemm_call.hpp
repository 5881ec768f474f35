#pragma once

#include <array>
#include <optional>

#include "runtime/operators/gemm_plan.hpp"

namespace warpkiln {

/// Checks a call and lays out its launch, without the GPU. Nothing if there are no rows.
std::optional<GemmLaunch> plan_launch(const GemmConfig& config, const Occupancy& occupancy,
                                      const MaskedGemmArgs& args);
std::optional<GemmLaunch> plan_launch(const GemmConfig& config, const Occupancy& occupancy,
                                      const ContiguousGemmArgs& args);
std::optional<std::array<GemmLaunch, 2>> plan_layer(const GemmConfig& up, const GemmConfig& down,
                                                    const Occupancy& occupancy,
                                                    const MaskedMoeArgs& args);

std::optional<GemmBucket> bucket_of(const GemmConfig& config, const MaskedGemmArgs& args);
std::optional<GemmBucket> bucket_of(const GemmConfig& config, const ContiguousGemmArgs& args);
std::optional<GemmBucket> bucket_of(const GemmConfig& config, const MaskedMoeArgs& args);

}  // namespace warpkiln

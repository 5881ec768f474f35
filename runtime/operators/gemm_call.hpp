#pragma once

#include <array>
#include <optional>

#include "generator/kernels/grouped_gemm.hpp"
#include "runtime/cuda/tensor_map.hpp"
#include "runtime/operators/variants.hpp"
#include "warpkiln/gemm.hpp"

namespace warpkiln {

struct GemmVariants : KernelVariants<GemmConfig, GemmBucket> {
  using KernelVariants::KernelVariants;
};

/// Its tensor maps are only described, because encoding them needs the driver.
struct GemmLaunch : PlannedLaunch<device::GemmArgs> {
  BoxLayout tokens;
  BoxLayout weights;

  void start(const Kernel& kernel, Stream stream);
};

/// Checks a call and lays out its launch, without the GPU. Nothing if there are no rows.
std::optional<GemmLaunch> plan_launch(const GemmConfig& config, const Occupancy& occupancy,
                                      const MaskedGemmArgs& args);
std::optional<GemmLaunch> plan_launch(const GemmConfig& config, const Occupancy& occupancy,
                                      const ContiguousGemmArgs& args);
std::optional<std::array<GemmLaunch, 2>> plan_layer(const GemmConfig& up, const GemmConfig& down,
                                                    const Occupancy& occupancy,
                                                    const MaskedMoeArgs& args);

/// Nothing with max_sms, because records are made with the whole GPU.
std::optional<GemmBucket> bucket_of(const GemmConfig& config, const MaskedGemmArgs& args);
std::optional<GemmBucket> bucket_of(const GemmConfig& config, const ContiguousGemmArgs& args);
std::optional<GemmBucket> bucket_of(const GemmConfig& config, const MaskedMoeArgs& args);

}  // namespace warpkiln

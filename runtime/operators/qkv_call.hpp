#pragma once

#include <optional>

#include "generator/bucket.hpp"
#include "generator/kernels/quantize_qkv.hpp"
#include "runtime/operators/attention_tensors.hpp"
#include "runtime/operators/variants.hpp"

namespace warpkiln {

struct QkvVariants : KernelVariants<QkvConfig, TokenBucket> {
  using KernelVariants::KernelVariants;
};

/// Its grid is that of the steps with a CTA for each chunk.
struct QkvLaunch : PlannedLaunch<device::QkvArgs> {
  /// Launches each step.
  void start(const Kernel& kernel, Stream stream);
};

/// Checks a call and lays out its launches, without the GPU. Nothing if there is no sequence.
std::optional<QkvLaunch> plan_launch(const QkvConfig& config, const Occupancy& occupancy,
                                     const QuantizeQkvArgs& args);

/// Likewise, for a caller that knows whether it needs the score offsets.
std::optional<QkvLaunch> plan_quantizer(std::string_view operation, const AttentionExtent& extent,
                                        const QuantizeQkvArgs& args);

TokenBucket qkv_bucket(const AttentionExtent& extent);
TokenBucket bucket_of(const QkvConfig& config, const QuantizeQkvArgs& args);

}  // namespace warpkiln

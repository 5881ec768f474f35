#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "tools/workloads/real_rows.hpp"

namespace warpkiln::tools {

/// Random block-scaled weights [E, N, K] on the GPU, which keep the size of the rows they multiply.
class ExpertWeights {
 public:
  ExpertWeights(Runtime runtime, const Dims& shape, std::uint64_t seed, bool is_positive = false);

  /// Of one expert, with its scales.
  static std::int64_t bytes_of_one(std::int64_t n, std::int64_t k);

  /// These, and as many others like them as give each of `uses` an expert of its own.
  std::vector<ExpertWeights> with_copies_for(std::int64_t uses) const;

  Fp8Tensor tensor() const;
  const DeviceBuffer& values() const { return values_; }
  const DeviceBuffer& scales() const { return scales_; }

  /// Each real row times its expert's dequantised weights, in double precision.
  std::vector<double> multiply(const RealRows& real, std::span<const double> rows) const;

 private:
  Dims scales_shape() const;

  Runtime runtime_;
  Dims shape_;
  bool is_positive_;
  DeviceBuffer values_;
  DeviceBuffer scales_;
};

}  // namespace warpkiln::tools

#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "tools/workloads/quant_output.hpp"
#include "tools/workloads/quant_tensors.hpp"

namespace warpkiln::tools {

/// One run of an operator, with random real rows and everything else poisoned.
class QuantTrial {
 public:
  /// `counts` is masked_m, which may lie outside [0, T]. A plain matrix has none.
  QuantTrial(Runtime runtime, const QuantProblem& problem, const std::vector<int>& counts,
             std::uint64_t seed);

  /// Replaces a real row of the input, numbered across the experts.
  void set_row(std::size_t row, std::span<const Bf16> values);

  const QuantTensors& tensors() const { return tensors_; }

  void launch(Stream stream = nullptr) const;

  /// Waits for the GPU.
  QuantOutput output() const;

  /// Compares output() with the reference.
  Verdict verify() const;

 private:
  void upload() const;

  Runtime runtime_;
  QuantProblem problem_;
  QuantTensors tensors_;
  RealRows real_;
  std::vector<Bf16> input_;
};

}  // namespace warpkiln::tools

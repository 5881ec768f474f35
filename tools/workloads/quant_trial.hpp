#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "tools/workloads/quant_reference.hpp"
#include "tools/workloads/quant_tensors.hpp"

namespace warpkiln::tools {

/// The real rows that a kernel wrote, in the order of the experts.
struct QuantOutput {
  std::vector<Fp8> codes;
  std::vector<float> scales;
  /// Bytes that changed outside the real rows, and spare bytes of packed scales that are not 0.
  std::int64_t stray_bytes = 0;

  bool operator==(const QuantOutput&) const = default;
};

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
  /// Calls visit(expert, its first row among the real ones, its real rows).
  template <typename Visit>
  void for_each_expert(const Visit& visit) const;
  void read_scales(QuantOutput& output) const;

  Runtime runtime_;
  QuantProblem problem_;
  QuantTensors tensors_;
  std::vector<std::size_t> real_rows_;  ///< By expert.
  std::size_t total_rows_ = 0;
  std::vector<Bf16> input_;
};

}  // namespace warpkiln::tools

#include "tools/workloads/expert_weights.hpp"

#include <cmath>
#include <random>
#include <utility>

#include "generator/arithmetic.hpp"
#include "tools/gpu/probes.hpp"

namespace warpkiln::tools {
namespace {

std::size_t elements_of(const Dims& shape) { return shape[0] * shape[1] * shape[2]; }

}  // namespace

ExpertWeights::ExpertWeights(Runtime runtime, const Dims& shape, std::uint64_t seed,
                             bool is_positive)
    : runtime_(std::move(runtime)),
      shape_(shape),
      is_positive_(is_positive),
      values_(elements_of(shape)),
      scales_(elements_of(scales_shape()) * sizeof(float)) {
  fill_random_fp8(runtime_, values_, seed, is_positive);
  std::mt19937_64 random(seed);
  std::uniform_real_distribution<float> factor(0.5F, 1.5F);
  std::vector<float> scales(elements_of(scales_shape()));
  for (float& scale : scales) {
    scale = factor(random) / (random_fp8_deviation * std::sqrt(static_cast<float>(shape[2])));
  }
  scales_.write(scales.data(), {0, scales.size() * sizeof(float)});
}

std::int64_t ExpertWeights::bytes_of_one(std::int64_t n, std::int64_t k) {
  return n * k + ceil_div(n, group_size) * ceil_div(k, group_size) * 4;
}

std::vector<ExpertWeights> ExpertWeights::with_copies_for(std::int64_t uses) const {
  std::vector all{*this};
  while (std::ssize(all) * shape_[0] < uses)
    all.emplace_back(runtime_, shape_, all.size(), is_positive_);
  return all;
}

Dims ExpertWeights::scales_shape() const {
  return {shape_[0], ceil_div(shape_[1], group_size), ceil_div(shape_[2], group_size)};
}

Fp8Tensor ExpertWeights::tensor() const {
  return {Tensor::contiguous(values_.data(), DType::fp8, shape_),
          Tensor::contiguous(scales_.data(), DType::fp32, scales_shape())};
}

std::vector<double> ExpertWeights::multiply(const RealRows& real,
                                            std::span<const double> rows) const {
  const std::int64_t n = shape_[1];
  const std::int64_t k = shape_[2];
  std::vector<double> products(total_rows(real) * n);
  const DeviceBuffer input(rows.size_bytes());
  const DeviceBuffer output(products.size() * sizeof(double));
  input.write(rows.data(), {0, rows.size_bytes()});
  const Kernel reference = runtime_.get(embedded_template(embedded_probes(), "reference_gemm"));
  const std::size_t expert_scales = scales_shape()[1] * scales_shape()[2] * sizeof(float);
  std::size_t first = 0;
  for (std::size_t expert = 0; expert < real.size(); first += real[expert++].rows) {
    const auto m = static_cast<std::int64_t>(real[expert].rows);
    reference.launch({.grid = Dim3(ceil_div(m, 8), ceil_div(n, 128)), .block = 128},
                     input.data() + first * k * sizeof(double), values_.data() + expert * n * k,
                     scales_.data() + expert * expert_scales,
                     output.data() + first * n * sizeof(double), m, n, k);
  }
  output.read(products.data(), {0, std::span(products).size_bytes()});
  return products;
}

}  // namespace warpkiln::tools

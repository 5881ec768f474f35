#include "tools/gpu/probes.hpp"

#include "generator/arithmetic.hpp"

namespace warpkiln::tools {

namespace {

void fill_random(const Runtime& runtime, const DeviceBuffer& buffer, std::string_view type,
                 std::uint64_t seed, std::uint32_t mask) {
  const auto words = static_cast<std::int64_t>(buffer.size() / 4);
  constexpr unsigned threads = 256;
  const unsigned grid = ceil_div(words, threads);
  runtime.get(embedded_template(embedded_probes(), "fill_random"), {{"TYPE", type}})
      .launch({.grid = grid, .block = threads}, buffer.data(), words, seed, mask);
  synchronize();
}

}  // namespace

void fill_random_bf16(const Runtime& runtime, const DeviceBuffer& buffer) {
  fill_random(runtime, buffer, "bf16", 0, ~0U);
}

void fill_normal(const Runtime& runtime, const DeviceBuffer& buffer, std::uint64_t seed) {
  fill_random(runtime, buffer, "normal", seed, ~0U);
}

void fill_random_fp8(const Runtime& runtime, const DeviceBuffer& buffer, std::uint64_t seed,
                     bool is_positive) {
  fill_random(runtime, buffer, "fp8", seed, is_positive ? 0x7f7f7f7f : ~0U);
}

Kernel empty_kernel(const Runtime& runtime) {
  return runtime.get(embedded_template(embedded_probes(), "empty"));
}

}  // namespace warpkiln::tools

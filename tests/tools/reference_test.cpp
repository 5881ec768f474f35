#include <algorithm>
#include <cmath>
#include <numeric>

#include "tests/support/catch.hpp"
#include "tools/workloads/quant_reference.hpp"
#include "tools/workloads/routing.hpp"

using namespace warpkiln;
using namespace warpkiln::tools;

TEST_CASE("FP8 rounds to even and clips") {
  CHECK(from_fp8(0x7e) == 448);
  CHECK(from_fp8(0x38) == 1);
  CHECK(from_fp8(0x01) == 1.0F / 512);
  CHECK(std::isnan(from_fp8(0xff)));
  CHECK(from_fp8(to_fp8(17)) == 16);
  CHECK(from_fp8(to_fp8(19)) == 20);
  CHECK(from_fp8(to_fp8(-1e9F)) == -448);
  for (Fp8 code = 0; code < 0xff; ++code) REQUIRE(to_fp8(from_fp8(code)) == code);
}

TEST_CASE("the reference gives the worked examples of the limit") {
  const auto activation = [](float gate, float up) {
    return reference_activation(to_bf16(gate), to_bf16(up), 10);
  };
  CHECK(activation(20, 20) == Approx(99.995).epsilon(1e-5));
  CHECK(activation(20, -20) == Approx(-99.995).epsilon(1e-5));
  CHECK(activation(-20, 1) == Approx(-4.1e-8).epsilon(0.01));
  CHECK(std::isnan(activation(NAN, 1)));
  CHECK(std::isnan(activation(1, NAN)));
}

TEST_CASE("a ue8m0 scale rounds up") {
  CHECK(reference_scale(448, ScaleFormat::ue8m0) == 1);
  CHECK(reference_scale(std::nextafter(448.0F, 449.0F), ScaleFormat::ue8m0) == 2);
  CHECK(reference_scale(0, ScaleFormat::fp32) == 1e-10F / 448);
}

TEST_CASE("the comparison notices each kind of error") {
  // silu(32) * 14 is 448 in every column.
  std::vector<Bf16> input(2048, to_bf16(32));
  std::fill(input.begin() + 1024, input.end(), to_bf16(14));
  std::vector<Fp8> codes(1024, to_fp8(448));
  std::vector<float> scales(8, 1);
  const auto passes = [&] {
    QuantComparison comparison({.is_gated = true, .scale_format = ScaleFormat::fp32});
    comparison.add_row(input, codes, scales);
    return comparison.verdict().passed;
  };
  --codes[0];
  CHECK(passes());
  SECTION("two codes in 1024") { --codes[1]; }
  SECTION("two steps") { --codes[0]; }
  SECTION("an unwritten code") { codes[0] = 0xff; }
  SECTION("a scale") { scales[7] = 1.0001F; }
  SECTION("an unwritten scale") { scales[7] = NAN; }
  CHECK_FALSE(passes());
}

TEST_CASE("routing deals every row and respects the capacity") {
  const int rows = GENERATE(0, 1, 100, 160);
  const std::vector<int> counts = route_rows(16, 10, rows, 1.2, 7);
  CHECK(std::reduce(counts.begin(), counts.end()) == rows);
  CHECK(*std::ranges::max_element(counts) <= 10);
}

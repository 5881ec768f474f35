// Hard values, in single rows.

#include <algorithm>
#include <cmath>

#include "tests/gpu/gpu.hpp"

using namespace warpkiln;
using namespace warpkiln::testing;
using namespace warpkiln::tools;

namespace {

struct GateUp {
  float gate;
  float up;
};

/// A row in which each group repeats one pair.
std::vector<Bf16> row_of(const std::vector<GateUp>& groups) {
  std::vector<Bf16> row;
  for (const GateUp& pair : groups) row.insert(row.end(), group_size, to_bf16(pair.gate));
  for (const GateUp& pair : groups) row.insert(row.end(), group_size, to_bf16(pair.up));
  return row;
}

QuantTrial run_row(const std::vector<Bf16>& row, const char* format, bool is_gated = true,
                   std::optional<float> limit = {}) {
  const std::size_t d = row.size() / (is_gated ? 2 : 1);
  QuantTrial trial(gpu_runtime(),
                   {.is_gated = is_gated,
                    .parameters = {{"D", d}, {"SCALE_FORMAT", format}},
                    .capacity = 1,
                    .limit = limit},
                   {}, 0);
  trial.set_row(0, row);
  trial.launch();
  return trial;
}

float dequantised(const QuantOutput& output, std::size_t column) {
  return from_fp8(output.codes.at(column)) * output.scales.at(column / group_size);
}

/// Each finite bf16 value once, in order.
std::vector<Bf16> finite_values() {
  std::vector<Bf16> values;
  for (int bits = 0; bits <= 0xffff; ++bits) {
    if (std::isfinite(from_bf16(bits))) values.push_back(bits);
  }
  return values;
}

}  // namespace

TEST_CASE("the worked examples of the limit") {
  const QuantOutput output =
      run_row(row_of({{20, 20}, {20, -20}, {-20, 1}}), "fp32", true, 10).output();
  CHECK(dequantised(output, 0) == Approx(99.995).epsilon(1e-5));
  CHECK(dequantised(output, group_size) == Approx(-99.995).epsilon(1e-5));
  CHECK(dequantised(output, 2 * group_size) == Approx(-4.1e-8).epsilon(0.01));
}

TEST_CASE("without a limit nothing is clamped") {
  CHECK(dequantised(run_row(row_of({{20, -20}}), "fp32").output(), 0) == Approx(-400));
}

TEST_CASE("zeros and a gate of -100 give zeros and a positive finite scale") {
  const QuantTrial trial = run_row(row_of({{0, 0}, {-100, 5}, {-1e30F, 1e30F}}),
                                   GENERATE(as<const char*>(), "fp32", "ue8m0"));
  check_right(trial);
  const QuantOutput output = trial.output();
  for (const Fp8 code : output.codes) REQUIRE(from_fp8(code) == 0);
  for (const float scale : output.scales) CHECK((std::isnormal(scale) && scale > 0));
}

TEST_CASE("a NaN stays a NaN and harms nothing else") {
  const bool is_gated = GENERATE(true, false);
  const std::optional<float> limit = GENERATE(std::optional<float>(), std::optional<float>(10));
  std::vector<Bf16> row = row_of({{1, 2}, {3, 4}, {5, 6}});
  row[5] = row[4 * group_size + 9] = to_bf16(NAN);  // With the activation: a gate, and an up.
  const QuantTrial trial =
      run_row(row, GENERATE(as<const char*>(), "fp32", "ue8m0"), is_gated, limit);
  check_right(trial);
  const std::vector<Fp8> codes = trial.output().codes;
  CHECK(std::count_if(codes.begin(), codes.end(),
                      [](Fp8 code) { return std::isnan(from_fp8(code)); }) == 2);
}

TEST_CASE("an infinity does not become finite and harms no other group") {
  const bool is_gated = GENERATE(true, false);
  std::vector<Bf16> row = row_of({{1, 2}, {32, 14}});
  row[5] = to_bf16(INFINITY);
  const QuantOutput output =
      run_row(row, GENERATE(as<const char*>(), "fp32", "ue8m0"), is_gated).output();
  CHECK_FALSE(std::isfinite(dequantised(output, 5)));
  CHECK(dequantised(output, group_size) == Approx(is_gated ? 448 : 32));
}

TEST_CASE("every finite bf16 value as an input and as a gate") {
  const char* format = GENERATE(as<const char*>(), "fp32", "ue8m0");
  std::vector<Bf16> row = finite_values();
  check_right(run_row(row, format, false));
  row.resize(row.size() * 2, to_bf16(0.75F));
  check_right(run_row(row, format, true));
}

TEST_CASE("quantize is exact for every pair of significands") {
  // A group for each significand of the maximum, over three octaves below it.
  std::vector<Bf16> row;
  for (int significand = 0; significand < 128; ++significand) {
    for (int start = 0; start < 3 * 127; start += 127) {
      const Bf16 maximum = to_bf16(4) + significand;
      row.push_back(maximum);
      for (int step = 1; step < 128; ++step) row.push_back(maximum - start - step);
    }
  }
  check_right(run_row(row, GENERATE(as<const char*>(), "fp32", "ue8m0"), false));
}

#include <algorithm>
#include <cmath>

#include "tests/gpu/gemm.hpp"
#include "tools/workloads/routing.hpp"

using namespace warpkiln;
using namespace warpkiln::testing;
using namespace warpkiln::tools;

namespace {

GemmProblem layer(int h, int d, int experts, int capacity) {
  return {.kind = GemmKind::layer,
          .parameters = {{"H", h}, {"D", d}},
          .experts = experts,
          .capacity = capacity,
          .limit = 10};
}

/// The first activation of a token whose gate and up sums are all as given.
float fused_activation(float gate, float up) {
  const Runtime runtime = hopper_runtime();
  GemmTrial trial(runtime, layer(128, 128, 1, 1), {1}, 1);
  QuantOutput token{std::vector<Fp8>(128), {1}};
  token.codes[0] = to_fp8(1);
  trial.set_tokens(token);
  const ExpertWeights& w13 = trial.tensors().weights.front();
  w13.values().fill(to_fp8(1));
  const std::array scales{gate, up};
  w13.scales().write(scales.data(), {0, sizeof scales});
  trial.launch();
  check_right(trial);

  Fp8 code = 0;
  float scale = 0;
  trial.tensors().workspace.read(&code, {0, 1});
  trial.tensors().workspace.read(&scale, {128, sizeof scale});
  CHECK((scale > 0 && std::isfinite(scale)));
  return from_fp8(code) * scale;
}

}  // namespace

TEST_CASE("the layer is right in every format", "[sanitize]") {
  GemmProblem problem = layer(256, 384, 6, 261);
  const auto [format, layout] = GENERATE(table<const char*, const char*>(
      {{"fp32", "col_major"}, {"ue8m0", "packed"}, {"ue8m0", "row_major"}}));
  problem.parameters.insert({{"SCALE_FORMAT", format}, {"SCALE_LAYOUT", layout}});
  problem.row_padding = 16;
  problem.hints.max_sms = 6;  // Each cluster takes several tiles.
  check_gemm(problem, {261, 0, 1, 17, 140, 200});
}

TEST_CASE("the layer has the same bits at any width under every tuning candidate") {
  const int d = GENERATE(128, 384, 768, 1408, 4224, 14336);
  GemmProblem problem = layer(256, d, 3, 530);
  problem.limit = std::nullopt;
  const auto expected = check_gemm(problem, {530, 2, 70});
  for (const int rows : {64, 128, 192}) {
    problem.parameters.insert_or_assign("BLOCK_SIZE_M", rows);
    const GemmTrial trial(hopper_runtime(), problem, {530, 2, 70}, 1);
    trial.launch();
    CHECK(trial.output() == expected);
  }
}

TEST_CASE("the layer at a real shape gives the same bits on every run") {
  const GemmProblem problem = layer(4096, 2048, 16, 1024);
  const GemmTrial trial(hopper_runtime(), problem,
                        route_rows(16, 1024, 2500, GENERATE(0.0, 1.2), 1), 1);
  trial.launch();
  check_right(trial);
  const auto first = trial.output();
  for (int run = 0; run < 200; ++run) {
    trial.launch();
    if (run % 20 == 0) REQUIRE(trial.output() == first);
  }
}

TEST_CASE("a row's bits do not depend on its position or its neighbours") {
  constexpr std::size_t rows = 300;
  constexpr std::size_t h = 256;
  GemmTrial trial(hopper_runtime(), layer(h, 256, 1, rows), {rows}, 1);
  trial.launch();
  std::vector<Bf16> expected = trial.output().values;
  QuantOutput tokens = trial.tokens();
  const auto shift = [](auto& values) {
    std::rotate(values.begin(),
                values.begin() + static_cast<std::ptrdiff_t>(values.size() / rows * 77),
                values.end());
  };
  shift(expected);
  shift(tokens.codes);
  shift(tokens.scales);
  tokens.codes.back() = to_fp8(NAN);
  trial.set_tokens(tokens);
  trial.launch();
  const std::vector<Bf16> actual = trial.output().values;
  CHECK(std::equal(actual.begin(), actual.end() - h, expected.begin()));
  CHECK(std::all_of(actual.end() - h, actual.end(),
                    [](Bf16 value) { return std::isnan(from_bf16(value)); }));
}

TEST_CASE("the fused activation clamps and underflows as the separate one does") {
  CHECK(std::abs(fused_activation(20, 20) - 99.995F) < 1e-3);
  CHECK(std::abs(fused_activation(20, -20) + 99.995F) < 1e-3);
  CHECK(std::abs(fused_activation(-20, 1) + 4.12e-8F) < 1e-10);
  CHECK(fused_activation(0, 0) == 0);
  CHECK(fused_activation(-100, 1) == 0);
}

TEST_CASE("the layer does nothing when all counts are 0", "[sanitize]") {
  CHECK(check_gemm(layer(256, 384, 70, 5), std::vector<int>(70)).values.empty());
}

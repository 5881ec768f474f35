#include "tests/gpu/fused.hpp"

#include <cmath>

using namespace warpkiln;
using namespace warpkiln::testing;
using namespace warpkiln::tools;

namespace {

/// The activation of tokens whose gate and up sums are all as given.
float routed_activation(int tokens, float gate, float up) {
  const FusedProblem problem = fused(128, 128, plain_routing(tokens, 1, 1));
  FusedTrial trial(hopper_runtime(), problem, 1);
  std::vector<Bf16> x(std::size_t{128} * tokens);
  x[0] = to_bf16(1);
  trial.set_tokens(x);
  const std::array up_scales{gate, up};
  const float mean = 1.0F / 128;
  trial.w13().values().fill(to_fp8(1));
  trial.w13().scales().write(up_scales.data(), {0, sizeof up_scales});
  trial.w2().values().fill(to_fp8(1));
  trial.w2().scales().write(&mean, {0, sizeof mean});
  trial.launch();
  return from_bf16(trial.output().values[0]) / routing_weights(problem.routing, 1)[0];
}

}  // namespace

TEST_CASE("the routed layer is right on each of its paths", "[sanitize]") {
  FusedProblem problem = fused_path(GENERATE(0, 1, 2));
  problem.row_padding = 16;
  check_fused(problem);
}

TEST_CASE("the routed layer is right in every format") {
  const auto [format, input, layout] =
      GENERATE(table<const char*, const char*, const char*>({{"ue8m0", "bf16", "row_major"},
                                                             {"fp32", "fp8", "row_major"},
                                                             {"fp32", "fp8", "col_major"},
                                                             {"ue8m0", "fp8", "packed"}}));
  for (const int tokens : {1, 3, 301}) {
    FusedProblem problem = fused(640, 384, plain_routing(tokens, 3, 20, 1.2));
    problem.parameters.insert({{"SCALE_FORMAT", format},
                               {"INPUT", input},
                               {"SCALE_LAYOUT", layout},
                               {"ID_TYPE", "int32"}});
    problem.row_padding = 16;
    check_fused(problem);
  }
}

TEST_CASE("the routed layer is right for random routings") {
  const auto [experts, top_k] =
      GENERATE(table<int, int>({{1, 1}, {160, 6}, {384, 8}, {1025, 11}, {4096, 24}}));
  std::mt19937_64 random(experts);
  for (int round = 0; round < 12; ++round) {
    const auto tokens = static_cast<int>(random() % (std::size_t{2} << round));
    check_fused(fused(256, 256, random_routing(random, tokens, top_k, experts, 2 * experts)));
  }
}

TEST_CASE("the sum beside the GEMM is right for random routings") {
  std::mt19937_64 random(1);
  for (const int top_k : {3, 10}) {
    for (int round = 0; round < 4; ++round) {
      const auto tokens = static_cast<int>(4000 + random() % 4000) / top_k;
      check_fused(fused(3968, 256, random_routing(random, tokens, top_k, 40, 44)));
    }
  }
}

TEST_CASE("dropped slots of the routed layer add exactly 0", "[sanitize]") {
  const int experts = GENERATE(4, 16);  // The second takes pair_gemv.
  const auto second_token_is_zero = [&](const std::vector<std::int64_t>& ids) {
    const std::vector<Bf16> out = check_fused(fused(128, 128, {ids, 2, experts})).values;
    return std::all_of(out.begin() + 128, out.end(), [](Bf16 value) { return value == 0; });
  };
  CHECK(second_token_is_zero({0, -1, -1, -1}));
  CHECK(second_token_is_zero({-1, -1, -1, -1}));
  CHECK(second_token_is_zero({1, experts, experts, (std::int64_t{1} << 32) + 1}));
  CHECK(check_fused(fused(128, 128, {{}, 2, experts})).values.empty());
}

TEST_CASE("a start-up batch of dropped ids ends on the path whose sum waits") {
  FusedProblem problem = fused_path(2);
  problem.routing.ids.assign(problem.routing.ids.size(), -1);
  const std::vector<Bf16> out = check_fused(problem).values;
  CHECK(std::count(out.begin(), out.end(), 0) == std::ssize(out));
}

TEST_CASE("the routed layer has the same bits at any width under every tuning candidate") {
  const int d = GENERATE(128, 384, 768, 1408, 4224, 14336);
  FusedProblem problem = fused(256, d, plain_routing(1, 2, 3));
  problem.limit = std::nullopt;
  check_fused(problem);
  problem.routing = plain_routing(330, 2, 3, 1.2);
  const auto expected = check_fused(problem);
  for (const int rows : {64, 128, 192}) {
    problem.parameters.insert_or_assign("BLOCK_SIZE_M", rows);
    const FusedTrial trial(hopper_runtime(), problem, 1);
    trial.launch();
    CHECK(trial.output() == expected);
  }
}

TEST_CASE("the routed layer at a real shape gives the same bits on every run") {
  const auto [tokens, skew] =
      GENERATE(table<int, double>({{4, 0}, {100, 0}, {1500, 0}, {1500, 1.2}, {9000, 1.2}}));
  const FusedTrial trial(hopper_runtime(), fused(2048, 768, plain_routing(tokens, 8, 128, skew)),
                         1);
  trial.launch();
  check_right(trial);
  const auto first = trial.output();
  const FusedMoeHandle layer = hopper_runtime().get(FusedMoe{2048, 768, 128, 8});
  for (int run = 1; run <= 200; ++run) {
    layer(trial.args());
    if (run % 40 == 0) REQUIRE(trial.output() == first);
  }
}

TEST_CASE("the routed layer cuts a large batch into chunks") {
  FusedProblem problem = fused(256, 128, plain_routing(70001, 2, 9, 1.2));
  problem.parameters.emplace("INPUT", GENERATE("bf16", "fp8"));
  problem.row_padding = 16;
  check_fused(problem);
}

TEST_CASE("the routed layer reaches an expert past 2^31 elements") {
  const int tokens = GENERATE(1, 70);
  check_fused(fused(7168, 2048, {std::vector<std::int64_t>(tokens, 255), 1, 256}));
}

TEST_CASE("the routed activation clamps and underflows as the separate one does") {
  const int tokens = GENERATE(1, 2);
  const auto is_near = [](float value, float expected) {
    return std::abs(value / expected - 1) < 0.005;
  };
  CHECK(is_near(routed_activation(tokens, 20, 20), 99.995F));
  CHECK(is_near(routed_activation(tokens, 20, -20), -99.995F));
  CHECK(is_near(routed_activation(tokens, -20, 1), -4.12e-8F));
  CHECK(routed_activation(tokens, 0, 0) == 0);
  CHECK(routed_activation(tokens, -100, 1) == 0);
}

TEST_CASE("a NaN token harms no other in the routed layer") {
  const FusedProblem problem = fused_path(GENERATE(0, 1));
  FusedTrial trial(hopper_runtime(), problem, 1);
  trial.launch();
  const std::vector<Bf16> clean = trial.output().values;
  const std::ptrdiff_t h = trial.args().x.shape[1];
  std::vector<Bf16> tokens = random_rows(problem.routing.tokens(), h, 1);
  tokens[5] = to_bf16(NAN);  // The first token also stands in for rows that are not real.
  trial.set_tokens(tokens);
  trial.launch();
  const std::vector<Bf16> out = trial.output().values;
  CHECK(std::all_of(out.begin(), out.begin() + h,
                    [](Bf16 value) { return std::isnan(from_bf16(value)); }));
  CHECK(std::equal(out.begin() + h, out.end(), clean.begin() + h));
}

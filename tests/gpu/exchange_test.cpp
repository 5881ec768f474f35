#include <random>

#include "tests/gpu/gpu.hpp"
#include "tools/workloads/exchange_trial.hpp"
#include "tools/workloads/routing.hpp"

using namespace warpkiln;
using namespace warpkiln::testing;
using namespace warpkiln::tools;

namespace {

/// Dispatches and combines. `problem.parameters` are dispatch's, and need not be complete.
void check_exchange(ExchangeProblem problem) {
  const Runtime runtime = gpu_runtime();
  problem.parameters = Template::builtin("dispatch").resolve(problem.parameters);
  INFO(to_string(problem.parameters) << " E=" << problem.experts << " M=" << problem.tokens());
  const DispatchTrial dispatch(runtime, problem, 1);
  dispatch.launch();
  check_right(dispatch);
  problem.parameters = {{"H", problem.width()}, {"TOP_K", problem.top_k()}};
  const CombineTrial combine(runtime, problem, 1);
  combine.launch();
  check_right(combine);
}

}  // namespace

TEST_CASE("five tokens reach the experts of two GPUs in token order", "[sanitize]") {
  ExchangeProblem problem{{{"H", 256}, {"TOP_K", 2}}, 2, 8, 0, {0, 2, 1, 0, 2, 3, 0, 3, 1, 0}};
  CHECK(Placement(problem).counts == std::vector{4, 2});
  CHECK(Placement(problem).row_tokens == std::vector<std::size_t>{0, 1, 3, 4, 1, 4});
  check_exchange(problem);
  problem.first_expert = 2;
  CHECK(Placement(problem).counts == std::vector{2, 2});
  check_exchange(problem);
}

TEST_CASE("ids out of range are dropped and a repeated one shares its row", "[sanitize]") {
  using Ids = std::vector<std::int64_t>;
  constexpr std::int64_t wraps_to_1 = (std::int64_t{1} << 32) + 1;
  const Ids ids = GENERATE(Ids{0, -1, -1, -1}, Ids{-1, -1, -1, -1}, Ids{4, 3, 3, 3},
                           Ids{1, 1, 1, 1}, Ids{wraps_to_1, INT64_MIN, INT64_MAX, 2}, Ids{});
  check_exchange({{{"H", 128}, {"TOP_K", 2}}, 4, 2, 0, ids});
}

TEST_CASE("a CTA that takes several batches of tokens", "[sanitize]") {
  check_exchange({{{"H", 128}, {"TOP_K", 2}}, 3, 20000, 1, pick_experts(5, 40000, 0, 1)});
}

TEST_CASE("random routings are dispatched and combined") {
  std::mt19937 random(2);
  const auto among = [&](std::initializer_list<int> values) {
    return values.begin()[random() % values.size()];
  };
  const std::array formats{std::pair{"fp32", "row_major"}, std::pair{"fp32", "col_major"},
                           std::pair{"ue8m0", "packed"}};
  for (int round = 0; round < 20; ++round) {
    const int experts = std::array{1, 160, 384, 1025, 4096}[round % 5];
    const int tokens = experts > 1000 ? among({1, 45}) : among({3, 133, 1500});
    const int top_k = among({1, 6, 8, 22});
    const auto [format, layout] = formats[round % formats.size()];
    check_exchange(
        {.parameters = {{"H", among({128, 640, 1408})},
                        {"TOP_K", top_k},
                        {"ID_TYPE", round % 2 == 0 ? "int32" : "int64"},
                        {"SCALE_FORMAT", format},
                        {"SCALE_LAYOUT", layout},
                        {"WARPS", among({1, 4, 16})}},
         .experts = experts,
         .capacity = tokens + among({0, 3}),
         .first_expert = among({0, experts}),
         .ids = pick_experts(2 * experts + 1, std::int64_t{tokens} * top_k, among({0, 1}), round),
         .row_padding = among({0, 16})});
  }
}

TEST_CASE("more than 65536 tokens, into a tensor past 2^31 elements") {
  std::vector<std::int64_t> ids = pick_experts(256, 70000, 0, 1);
  ids.back() = 255;
  check_exchange({{{"H", 128}, {"TOP_K", 1}}, 256, 70000, 0, ids});
}

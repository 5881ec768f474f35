#include "tests/gpu/gemm.hpp"
#include "tests/gpu/random_routing.hpp"
#include "tools/workloads/sorted_trial.hpp"

using namespace warpkiln;
using namespace warpkiln::testing;
using namespace warpkiln::tools;

namespace {

SortedProblem problem_of(int n, int k, const Routing& routing, int block_size) {
  return {{{"N", n}, {"K", k}, {"ROW_LAYOUT", "sorted"}},
          routing,
          SortedTables::of(routing, block_size)};
}

ReadBack<Bf16> check_sorted(const SortedProblem& problem) {
  INFO(to_string(problem.parameters)
       << " tokens=" << problem.routing.tokens() << " block=" << problem.tables.block_size);
  const SortedTrial trial(hopper_runtime(), problem, 1);
  trial.launch();
  check_right(trial);
  return trial.output();
}

/// As another library might leave them: blocks in any order, some without an expert, the pairs of a
/// block in any order, and real-looking garbage at the end.
void disorder(SortedTables& tables, int experts, std::mt19937_64& random) {
  const auto block = [&](std::size_t index) {
    return tables.sorted_token_ids.begin() + static_cast<std::ptrdiff_t>(index) * tables.block_size;
  };
  for (std::size_t i = 0; i < tables.expert_ids.size(); ++i) {
    if (random() % 8 == 0) tables.expert_ids[i] = one_of(random, {-1, -1, experts});
    std::shuffle(block(i), block(i + 1), random);
    if (const std::size_t other = random() % (4 * (i + 1)); other < i) {
      std::swap(tables.expert_ids[i], tables.expert_ids[other]);
      std::swap_ranges(block(i), block(i + 1), block(other));
    }
  }
  tables.sorted_token_ids.resize(tables.num_padded + 1001, 0);
  tables.expert_ids.resize(tables.sorted_token_ids.size() / tables.block_size + 1, 0);
}

}  // namespace

TEST_CASE("the sorted GEMM runs the worked example at block size 4", "[sanitize]") {
  SortedProblem problem = problem_of(256, 256, {{2, 0, 0, 3, 2, 3}, 2, 4}, 4);
  CHECK(problem.tables.sorted_token_ids == std::vector{1, 2, 6, 6, 0, 4, 6, 6, 3, 5, 6, 6});
  CHECK(problem.tables.expert_ids == std::vector{0, 2, 3});
  problem.is_down = GENERATE(false, true);
  check_sorted(problem);
}

TEST_CASE("the sorted GEMM takes another library's tables in every layout", "[sanitize]") {
  const char* layout = GENERATE("row_major", "col_major", "packed");
  std::mt19937_64 random(layout[0]);
  for (const bool is_down : {false, true}) {
    SortedProblem problem = problem_of(320, 640, random_routing(random, 300, 2, 3, 5), 16);
    disorder(problem.tables, 3, random);
    problem.parameters.emplace("SCALE_LAYOUT", layout);
    problem.is_down = is_down;
    problem.row_padding = 16;
    problem.hints.max_sms = 6;  // Each cluster takes several tiles.
    check_sorted(problem);
  }
}

TEST_CASE("the sorted GEMM is right for random routings and tables") {
  const auto [n, k] = GENERATE(table<int, int>({{64, 128}, {768, 1408}, {8704, 256}, {8704, 640}}));
  std::mt19937_64 random(n + k);
  for (int round = 0; round < 12; ++round) {
    const int experts = n > 1000 ? one_of(random, {1, 9}) : one_of(random, {1, 7, 160, 1025});
    const auto tokens = static_cast<int>(random() % (std::size_t{4} << random() % 9));
    SortedProblem problem = problem_of(
        n, k, random_routing(random, tokens, one_of(random, {1, 3, 8}), experts, experts),
        one_of(random, {1, 4, 7, 16, 64, 96, 256}));
    if (random() % 2 == 0) disorder(problem.tables, experts, random);
    problem.is_down = random() % 2 == 0;
    if (random() % 3 == 0) problem.parameters.emplace("GRID_MODE", "padded");
    check_sorted(problem);
  }
}

TEST_CASE("the sorted GEMM has the same bits at any block size and tuning candidate") {
  const Routing routing = plain_routing(700, 2, 5, 1.2);
  const auto expected = check_sorted(problem_of(512, 768, routing, 64));
  for (const int rows : {64, 128, 192, 256}) {
    SortedProblem problem = problem_of(512, 768, routing, rows == 64 ? 256 : 4);
    problem.parameters.emplace("BLOCK_SIZE_M", rows);
    CHECK(check_sorted(problem) == expected);
  }
}

TEST_CASE("the sorted GEMM stays inside its tables whatever num_padded says") {
  SortedProblem problem = problem_of(64, 128, plain_routing(50, 2, 5), 4);
  problem.tables.num_padded = GENERATE(-5, 0, 7, INT32_MAX);
  check_sorted(problem);
}

TEST_CASE("the sorted GEMM takes more than 65536 rows and 4096 experts") {
  check_sorted(problem_of(64, 128, plain_routing(40000, 2, 4096), 4));
}

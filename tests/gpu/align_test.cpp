#include "generator/cross_product.hpp"
#include "tests/gpu/gpu.hpp"
#include "tests/gpu/random_routing.hpp"
#include "tools/workloads/sorted_trial.hpp"

using namespace warpkiln;
using namespace warpkiln::testing;
using namespace warpkiln::tools;

namespace {

void check_align(const Routing& routing, int block_size, const Parameters& others = {},
                 int padding = 0) {
  const Parameters parameters = MoeAlign::Handle::kernel_template().resolve(merged(
      others, {{"E", routing.experts}, {"TOP_K", routing.top_k}, {"BLOCK_SIZE_M", block_size}}));
  INFO(to_string(parameters) << " tokens=" << routing.tokens());
  const AlignTrial trial(gpu_runtime(), parameters, routing, padding);
  trial.launch();
  check_right(trial);
}

}  // namespace

TEST_CASE("the sort is exact in one launch and in two", "[sanitize]") {
  check_align({{2, 0, 0, 3, 2, 3}, 2, 4}, 4);
  std::mt19937_64 random(1);
  for (const int tokens : {1, 90, 1024, 1025, 5000})
    check_align(random_routing(random, tokens, 8, 300, 300), 16, {}, tokens % 2);
}

TEST_CASE("the sort drops invalid ids and takes no tokens", "[sanitize]") {
  const std::int64_t low_word_is_valid = (std::int64_t{1} << 32) + 1;
  for (const std::vector<std::int64_t>& ids : std::vector<std::vector<std::int64_t>>{
           {0, -1, -1, -1}, {-1, -1, -1, -1}, {4, 3, low_word_is_valid, 4}, {}}) {
    check_align({ids, 2, 4}, 4, {}, 4);
  }
}

TEST_CASE("the sort is exact for random routings and sizes") {
  const int experts = GENERATE(1, 160, 384, 1025, 4096);
  std::mt19937_64 random(experts);
  for (int kernel = 0; kernel < 3; ++kernel) {
    const int top_k = one_of(random, {1, 2, 6, 8, 11, 24});
    const int block_size = one_of(random, {1, 4, 5, 16, 48, 64, 128, 256});
    const Parameters id_type{{"ID_TYPE", one_of(random, {"int32", "int64"})}};
    for (int round = 0; round < 10; ++round) {
      const auto tokens = static_cast<int>(random() % (std::size_t{4} << random() % 13));
      check_align(random_routing(random, tokens, top_k, experts, experts), block_size, id_type,
                  one_of(random, {0, 3}));
    }
  }
}

TEST_CASE("the sort takes a large batch on one expert under every tuning candidate") {
  const int warps = GENERATE(1, 2, 4, 8, 12, 16);
  check_align({std::vector<std::int64_t>(std::size_t{70000} * 8, 255), 8, 256}, 4,
              {{"WARPS", warps}});
  for (const int tokens : {3, 1000, 70000})
    check_align(plain_routing(tokens, 8, 256, 1.2), 4, {{"WARPS", warps}});
}

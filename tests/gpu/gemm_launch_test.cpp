#include <thread>

#include "tests/gpu/allocations.hpp"
#include "tests/gpu/gemm.hpp"
#include "tests/support/scratch.hpp"
#include "tools/workloads/routing.hpp"

using namespace warpkiln;
using namespace warpkiln::testing;
using namespace warpkiln::tools;

namespace {

GemmProblem small_layer(int experts = 3) {
  return {.kind = GemmKind::layer,
          .parameters = {{"H", 256}, {"D", 128}},
          .experts = experts,
          .capacity = 8};
}

}  // namespace

TEST_CASE("the layer is captured at first use and its replays follow the counts") {
  const Scratch scratch;
  const Runtime cold = hopper_runtime({.cache_dir = scratch.path()});
  const GemmTrial trial(hopper_runtime(), small_layer(), {8, 0, 4}, 1);
  const OwnedStream stream;
  const Graph graph(stream.get(), [&] {
    cold.get(MaskedMoe{.h = 256, .d = 128})(trial.tensors().args, stream.get());
  });
  trial.tensors().write_counts({0, 0, 0});
  graph.launch(stream.get());
  CHECK(PoisonCounter(hopper_runtime()).count_unpoisoned(trial.tensors().out.buffer) == 0);
  trial.tensors().write_counts({8, 0, 4});
  graph.launch(stream.get());
  check_right(trial);
}

TEST_CASE("warming the layer covers both of its kernels") {
  const Scratch scratch;
  const Runtime runtime = hopper_runtime({.cache_dir = scratch.path()});
  const MaskedMoe shape{.h = 256, .d = 128};
  CHECK(runtime.warm(shape, "sm_90a").origin == Origin::compiler);
  for (const auto& [name, parameters] : shape.parameters()) {
    CHECK(runtime.get(Template::builtin(name), parameters).origin() == Origin::disk);
  }
}

TEST_CASE("the layer launches from a thread without a context and allocates nothing") {
  const Runtime runtime = hopper_runtime();
  const GemmTrial trial(runtime, small_layer(), {8, 0, 4}, 1);
  const auto layer = runtime.get(MaskedMoe{.h = 256, .d = 128});
  std::thread([&] { layer(trial.tensors().args); }).join();
  check_right(trial);
  const auto before = allocations();
  layer(trial.tensors().args);
  const std::size_t made = allocations() - before;
  CHECK(made == 0);
}

TEST_CASE("the layer waits for a kernel that triggers PDL at once and writes late", "[sanitize]") {
  const Runtime runtime = hopper_runtime();
  const GemmProblem problem = small_layer(GENERATE(6, 200));
  const std::vector<int> counts = route_rows(problem.experts, 8, 3 * problem.experts, 0, 1);
  const GemmTrial source(runtime, problem, counts, 1);
  const GemmTrial trial(runtime, problem, counts, 1);
  const GemmTensors& from = source.tensors();
  const GemmTensors& to = trial.tensors();
  const bool has_late_weights = GENERATE(false, true);
  const auto late = [&](const GemmTensors& tensors) {
    return has_late_weights ? tensors.weights.front().values() : tensors.tokens.buffer;
  };
  const Kernel writer = runtime.get(embedded_template(embedded_test_kernels(), "late_writer"));
  const GemmOperator layer = get_operator(runtime, problem);
  late(to).fill(poison);
  to.write_counts(std::vector<int>(problem.experts, has_late_weights ? INT32_MAX : 0));
  const OwnedStream stream;
  writer.launch(
      {.grid = static_cast<unsigned>(writer.sm_count()), .block = 512, .stream = stream.get()},
      late(to).data(), late(from).data(), static_cast<int>(late(to).size() / 4), to.counts.data(),
      from.counts.data(), problem.experts);
  layer(to.args, stream.get());
  check_right(trial);
}

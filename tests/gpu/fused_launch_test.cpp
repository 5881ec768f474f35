#include <thread>

#include "tests/gpu/allocations.hpp"
#include "tests/gpu/fused.hpp"
#include "tests/support/scratch.hpp"

using namespace warpkiln;
using namespace warpkiln::testing;
using namespace warpkiln::tools;

TEST_CASE("the routed layer is captured at first use and its replays follow the ids") {
  const Scratch scratch;
  const Runtime cold = hopper_runtime({.cache_dir = scratch.path()});
  for (const int path : {0, 1, 2}) {
    const FusedProblem problem = fused_path(path);
    const FusedTrial trial(hopper_runtime(), problem, 1);
    const OwnedStream stream;
    const Graph graph(stream.get(),
                      [&] { FusedMoeHandle(cold, problem.kernels())(trial.args(), stream.get()); });
    trial.ids().buffer.fill(0xff);
    graph.launch(stream.get());
    const std::vector<Bf16> out = trial.output().values;
    CHECK(std::count(out.begin(), out.end(), 0) == std::ssize(out));
    trial.ids().write(all_rows(problem.routing.tokens()), problem.routing.ids.data());
    graph.launch(stream.get());
    check_right(trial);
  }
}

TEST_CASE("warming the routed layer covers all of its kernels") {
  const Scratch scratch;
  const Runtime runtime = hopper_runtime({.cache_dir = scratch.path()});
  const FusedMoe shape{.h = 256, .d = 128, .experts = 4, .top_k = 2};
  CHECK(runtime.warm(shape, "sm_90a").origin == Origin::compiler);
  for (const auto& [name, parameters] : shape.parameters())
    CHECK(runtime.get(Template::builtin(name), parameters).origin() == Origin::disk);
}

TEST_CASE("the routed layer launches from a thread without a context and allocates nothing") {
  const FusedProblem problem = fused_path(GENERATE(0, 2));
  const FusedTrial trial(hopper_runtime(), problem, 1);
  const FusedMoeHandle layer(hopper_runtime(), problem.kernels());
  std::thread([&] { layer(trial.args()); }).join();
  check_right(trial);
  const auto before = allocations();
  layer(trial.args());
  const std::size_t made = allocations() - before;
  CHECK(made == 0);
}

TEST_CASE("the routed layer has the same bits without PDL, on few SMs and in place") {
  const FusedProblem problem = fused_path(GENERATE(0, 1, 2));
  const auto expected = check_fused(problem);
  const FusedMoeHandle layer(hopper_runtime(), problem.kernels());
  for (const int twist : {0, 1, 2}) {
    const FusedTrial trial(hopper_runtime(), problem, 1);
    FusedMoeArgs args = trial.args();
    args.pdl = twist != 0;
    if (twist == 1) args.max_sms = 3;
    if (twist == 2) args.out = args.x;
    layer(args);
    const RealRows all = all_rows(problem.routing.tokens());
    CHECK((twist == 2 ? trial.x().read<Bf16>(hopper_runtime(), all) : trial.output()) == expected);
  }
}

TEST_CASE("one handle of the routed layer runs on several streams at once") {
  const FusedProblem problem = fused_path(2);
  const FusedMoeHandle layer(hopper_runtime(), problem.kernels());
  const std::array trials{FusedTrial(hopper_runtime(), problem, 1),
                          FusedTrial(hopper_runtime(), problem, 2),
                          FusedTrial(hopper_runtime(), problem, 3)};
  const std::array<OwnedStream, 3> streams;
  for (std::size_t run = 0; run < 300; ++run)
    layer(trials.at(run % 3).args(), streams.at(run % 3).get());
  for (const FusedTrial& trial : trials) check_right(trial);
}

TEST_CASE("the routed layer waits for a kernel that triggers PDL at once and writes late") {
  const Runtime runtime = hopper_runtime();
  const FusedProblem problem = fused_path(GENERATE(0, 1, 2));
  const FusedTrial source(runtime, problem, 1);
  const FusedTrial trial(runtime, problem, 1);
  const int late_tensor = GENERATE(0, 1, 2);
  const auto late = [&](const FusedTrial& of) {
    return std::array{of.x().buffer, of.w13().values(), of.w2().values()}.at(late_tensor);
  };
  const Kernel writer = runtime.get(embedded_template(embedded_test_kernels(), "late_writer"));
  const FusedMoeHandle layer(runtime, problem.kernels());
  late(trial).fill(poison);
  trial.ids().buffer.fill(0);
  const OwnedStream stream;
  writer.launch(
      {.grid = static_cast<unsigned>(writer.sm_count()), .block = 512, .stream = stream.get()},
      late(trial).data(), late(source).data(), static_cast<int>(late(trial).size() / 4),
      trial.ids().buffer.data(), source.ids().buffer.data(),
      static_cast<int>(trial.ids().buffer.size() / 4));
  layer(trial.args(), stream.get());
  check_right(trial);
}

TEST_CASE("calls of the routed layer that follow each other closely share a workspace") {
  FusedProblem problem = fused_path(GENERATE(0, 1, 2));
  const FusedMoeHandle layer(hopper_runtime(), problem.kernels());
  std::vector<FusedTrial> trials;
  for (int turn = 0; turn < 6; ++turn) {
    problem.routing.ids = pick_experts(16, problem.routing.pairs(), 0.4 * turn, turn);
    trials.emplace_back(hopper_runtime(), problem, turn);
  }
  const OwnedStream stream;
  const Graph graph(stream.get(), [&] {
    for (const FusedTrial& trial : trials) {
      FusedMoeArgs args = trial.args();
      args.workspace = trials.front().args().workspace;
      layer(args, stream.get());
    }
  });
  graph.launch(stream.get());
  for (const FusedTrial& trial : trials) check_right(trial);
}

#include <thread>

#include "tests/gpu/allocations.hpp"
#include "tests/gpu/attention.hpp"
#include "tests/support/scratch.hpp"

using namespace warpkiln;
using namespace warpkiln::testing;
using namespace warpkiln::tools;

TEST_CASE("attention is warmed and captured and replayed") {
  const Scratch scratch;
  const Runtime runtime = hopper_runtime({.cache_dir = scratch.path()});
  const Attention shape{.head_dim = 128};
  CHECK(runtime.warm(shape, "sm_90a").origin == Origin::compiler);
  for (const auto& [name, parameters] : shape.parameters())
    CHECK(runtime.get(Template::builtin(name), parameters).origin() == Origin::disk);

  const AttentionResult expected = check_attention(ragged_batch());
  const AttentionTrial trial(hopper_runtime(), ragged_batch(), 1);
  trial.quantize();
  const OwnedStream stream;
  const Graph from_bf16(stream.get(), [&] { runtime.get(shape)(trial.args(), stream.get()); });
  const Graph from_fp8(stream.get(), [&] {
    runtime.get(AttentionFp8{128, VLayout::permuted})(trial.fp8_args(), stream.get());
  });
  for (const Graph* graph : {&from_bf16, &from_bf16, &from_fp8, &from_fp8}) {
    trial.poison_result();
    graph->launch(stream.get());
    CHECK((trial.result() == expected));
  }
}

TEST_CASE("attention launches from a thread without a context and allocates nothing") {
  const AttentionTrial trial(hopper_runtime(), ragged_batch(), 1);
  const AttentionHandle attention = hopper_runtime().get(Attention{128});
  const AttentionArgs args = trial.args();
  std::thread([&] { attention(args); }).join();
  check_right(trial);
  const auto before = allocations();
  attention(args);
  const std::size_t made = allocations() - before;
  CHECK(made == 0);
}

TEST_CASE(
    "attention has the same bits without PDL and on few SMs and in place and in smaller tiles") {
  const AttentionResult expected = check_attention(ragged_batch());
  for (const int twist : {0, 1, 2, 3}) {
    const AttentionTrial trial(hopper_runtime(), ragged_batch(), 1);
    AttentionArgs args = trial.args();
    args.options.pdl = twist != 0;
    if (twist == 1) args.options.max_sms = 3;
    if (twist == 2) args.out = args.q;
    hopper_runtime().get(Attention{128, {{"BLOCK_SIZE_M", twist == 3 ? 128 : 192}}})(args);
    CHECK(((twist == 2 ? trial.inputs()[of_q] : trial.result().out) == expected.out));
  }
}

TEST_CASE("one handle of attention runs on several streams at once") {
  const AttentionHandle attention = hopper_runtime().get(Attention{128});
  const std::array trials{AttentionTrial(hopper_runtime(), ragged_batch(), 1),
                          AttentionTrial(hopper_runtime(), ragged_batch(), 2)};
  const std::array<OwnedStream, 2> streams;
  for (std::size_t run = 0; run < 200; ++run)
    attention(trials.at(run % 2).args(), streams.at(run % 2).get());
  for (const AttentionTrial& trial : trials) check_right(trial);
}

TEST_CASE("attention waits for a kernel that triggers PDL at once and writes late") {
  const Runtime runtime = hopper_runtime();
  const AttentionProblem problem{.heads = 8, .kv_heads = 8, .queries = {300}, .keys = {300}};
  const AttentionTrial source(runtime, problem, 1);
  const AttentionTrial trial(runtime, problem, 1);
  source.quantize();
  source.attend_from_fp8();
  trial.quantize();
  const int late_tensor = GENERATE(0, 1, 2, 3);
  const auto late = [&](const AttentionTrial& of) {
    const Fp8Qkv qkv = of.fp8_args().qkv;
    return std::array{qkv.q.values, qkv.k.values, qkv.v.values, of.args().k}.at(late_tensor);
  };
  const auto address = [&](const AttentionTrial& of) {
    return static_cast<std::byte*>(const_cast<void*>(late(of).data));
  };
  constexpr int words = 300 * 8 * 128 / 4;
  const Kernel writer = runtime.get(embedded_template(embedded_test_kernels(), "late_writer"));
  const auto from_fp8 = runtime.get(AttentionFp8{128, VLayout::permuted});
  const auto from_bf16 = runtime.get(Attention{128});
  start_fill(address(trial), poison, words * sizeof(int));
  synchronize();
  const OwnedStream stream;
  writer.launch(
      {.grid = static_cast<unsigned>(writer.sm_count()), .block = 512, .stream = stream.get()},
      address(trial), address(source), words, address(trial), address(source), 0);
  late_tensor < 3 ? from_fp8(trial.fp8_args(), stream.get())
                  : from_bf16(trial.args(), stream.get());
  CHECK((trial.result() == source.result()));
}

TEST_CASE("calls of attention that follow each other closely share a workspace") {
  const AttentionHandle attention = hopper_runtime().get(Attention{128});
  std::vector<AttentionTrial> trials;
  trials.reserve(3);
  for (int turn = 0; turn < 3; ++turn) trials.emplace_back(hopper_runtime(), ragged_batch(), turn);
  const OwnedStream stream;
  const Graph graph(stream.get(), [&] {
    for (const AttentionTrial& trial : trials) {
      AttentionArgs args = trial.args();
      args.workspace = trials.front().args().workspace;
      attention(args, stream.get());
    }
  });
  graph.launch(stream.get());
  for (const AttentionTrial& trial : trials) check_right(trial);
}

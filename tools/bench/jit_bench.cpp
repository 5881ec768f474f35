// Times the engine itself: compiling, loading from disk, and the host side of a launch. Each sample
// runs in a new process, because only the first kernel of a process pays for opening libraries.

#include <fmt/format.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <chrono>
#include <cmath>
#include <cstdlib>
#include <filesystem>

#include "runtime/cuda/device.hpp"
#include "runtime/cuda/driver.hpp"
#include "runtime/cuda/loader.hpp"
#include "runtime/operators/quant_call.hpp"
#include "runtime/tuning/quantile.hpp"
#include "tools/workloads/attention_trial.hpp"
#include "tools/workloads/fused_trial.hpp"
#include "tools/workloads/gemm_tensors.hpp"
#include "tools/workloads/quant_tensors.hpp"
#include "warpkiln/errors.hpp"

namespace warpkiln::tools {
namespace {

namespace fs = std::filesystem;

constexpr int processes = 5;
constexpr int further_kernels = 9;

/// Two figures, in microseconds.
using Sample = std::array<double, 2>;

template <typename Work>
double microseconds_of(const Work& work) {
  const auto start = std::chrono::steady_clock::now();
  work();
  return std::chrono::duration<double, std::micro>(std::chrono::steady_clock::now() - start)
      .count();
}

Sample in_new_process(const std::function<Sample()>& measure) {
  std::array<int, 2> channel{};
  Sample sample{};
  if (pipe(channel.data()) != 0) throw Error("cannot make a pipe");
  if (fork() == 0) {
    try {
      Device::current().ensure_context();
      sample = measure();
      _exit(write(channel[1], &sample, sizeof sample) == sizeof sample ? 0 : 1);
    } catch (const std::exception& error) {
      fmt::print(stderr, "{}\n", error.what());
      _exit(1);
    }
  }
  close(channel[1]);
  const bool has_sample = read(channel[0], &sample, sizeof sample) == sizeof sample;
  close(channel[0]);
  wait(nullptr);
  if (!has_sample) throw Error("a measuring process failed");
  return sample;
}

/// The first kernel, with the runtime's construction, and the median of the further ones.
Sample time_requests(const fs::path& cache, Origin expected) {
  const auto request = [&](int d) {
    return microseconds_of([&] {
      const auto handle = Runtime({.cache_dir = cache}).get(SiluMulQuant{.d = d});
      if (handle.kernel().origin() != expected) throw Error("the cache is not in the right state");
    });
  };
  const double first = request(2048);
  std::vector<double> further(further_kernels);
  for (int i = 0; i < further_kernels; ++i) further[i] = request(2560 + 512 * i);
  return {first, median(further)};
}

/// Of an operator of two kernels.
Sample time_compiles(const fs::path& cache, const std::vector<BuiltinKernel>& kernels) {
  const Runtime runtime({.cache_dir = cache});
  const auto compile = [&](const BuiltinKernel& kernel) {
    return microseconds_of([&] { runtime.warm(std::vector{kernel}, "sm_90a"); });
  };
  return {compile(kernels.front()), compile(kernels.back())};
}

/// The host time of each call, taken in turns.
template <typename First, typename Second>
Sample time_calls(const First& first, const Second& second) {
  constexpr int rounds = 501;
  constexpr int burst = 100;  // Short enough that the driver's queue never fills.
  const auto per_call = [](const auto& call) {
    synchronize();
    return microseconds_of([&] {
             for (int i = 0; i < burst; ++i) call();
           }) /
           burst;
  };
  std::array samples{std::vector<double>(rounds), std::vector<double>(rounds)};
  for (int round = 0; round < rounds; ++round) {
    samples[0][round] = per_call(first);
    samples[1][round] = per_call(second);
  }
  return {median(samples[0]), median(samples[1])};
}

/// masked_gemm and masked_moe, without rows.
Sample time_gemm_launches(const fs::path& cache) {
  if (Device::current().target().name != "sm_90a") return {NAN, NAN};
  const Runtime runtime({.cache_dir = cache});
  const GemmTensors tensors(
      runtime, {.kind = GemmKind::layer, .parameters = {{"H", 4096}, {"D", 2048}}, .capacity = 8},
      0);
  const MaskedMoeArgs& args = tensors.args;
  const MaskedGemmArgs gemm_args{args.recv_x, args.w13, args.masked_m, args.out};
  const OwnedStream stream;
  const auto gemm = runtime.get(MaskedGemm{.n = 4096, .k = 4096});
  const auto layer = runtime.get(MaskedMoe{.h = 4096, .d = 2048});
  return time_calls([&] { gemm(gemm_args, stream.get()); }, [&] { layer(args, stream.get()); });
}

/// fused_moe on each of its paths. The slots are dropped, so that the GPU keeps up with the host.
Sample time_fused_launches(const fs::path& cache) {
  if (Device::current().target().name != "sm_90a") return {NAN, NAN};
  const Runtime runtime({.cache_dir = cache});
  const auto problem = [](std::size_t tokens) {
    return FusedProblem{{{"H", 256}, {"D", 128}}, {std::vector<std::int64_t>(tokens, -1), 1, 1}};
  };
  const FusedTrial one(runtime, problem(1), 0);
  const FusedTrial more(runtime, problem(4), 0);
  const FusedMoeHandle layer(runtime, problem(1).kernels());
  const OwnedStream stream;
  return time_calls([&] { layer(one.args(), stream.get()); },
                    [&] { layer(more.args(), stream.get()); });
}

/// attention_fp8 and attention, on few enough tokens for the GPU to keep up.
Sample time_attention_launches(const fs::path& cache) {
  if (Device::current().target().name != "sm_90a") return {NAN, NAN};
  const Runtime runtime({.cache_dir = cache});
  const AttentionTrial trial(runtime, {.queries = {16}, .keys = {16}}, 0);
  trial.quantize();
  const AttentionFp8Args fp8_args = trial.fp8_args();
  const AttentionArgs args = trial.args();
  const auto from_fp8 = runtime.get(AttentionFp8{128, VLayout::permuted});
  const auto from_bf16 = runtime.get(Attention{128});
  const OwnedStream stream;
  return time_calls([&] { from_fp8(fp8_args, stream.get()); },
                    [&] { from_bf16(args, stream.get()); });
}

/// An operator call, and the same launch made straight through the driver.
Sample time_launches(const fs::path& cache) {
  const SiluMulQuant shape{.d = 2048};
  const QuantProblem problem{.parameters = shape.parameters(), .experts = 64, .capacity = 8};
  const QuantTensors tensors(problem);
  const SiluMulQuantArgs args = tensors.args();
  const OwnedStream stream;
  const auto handle = Runtime({.cache_dir = cache}).get(shape);

  QuantLaunch plan = *plan_launch(problem.config(), {handle.kernel().sm_count(), 1}, args);
  CUlaunchAttribute pdl{};
  pdl.id = CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION;
  pdl.value.programmaticStreamSerializationAllowed = 1;
  const unsigned attributes = Device::current().target().has_pdl ? 1 : 0;
  const CUlaunchConfig config{
      plan.config.grid.x, 1,    1,         plan.config.block.x, 1, 1, plan.config.shared_bytes,
      stream.get(),       &pdl, attributes};
  CUfunction function = function_in_context(handle.kernel().native_handle());
  void* argument = &plan.args;
  const auto& launch = WARPKILN_DRIVER(cuLaunchKernelEx);
  return time_calls([&] { handle(args, stream.get()); },
                    [&] { launch.unchecked(&config, function, &argument, nullptr); });
}

void report(const std::array<std::string_view, 2>& names,
            const std::function<Sample(int)>& measure) {
  std::array<std::vector<double>, 2> samples;
  for (int process = 0; process < processes; ++process) {
    const Sample sample = in_new_process([&] { return measure(process); });
    for (std::size_t i = 0; i < sample.size(); ++i) samples.at(i).push_back(sample.at(i));
  }
  for (std::size_t i = 0; i < names.size(); ++i) {
    fmt::print("{:<44}{:>12.2f} us\n", names.at(i), median(samples.at(i)));
  }
  std::fflush(stdout);
}

void run(const fs::path& scratch) {
  const auto cache = [&](int process) { return scratch / std::to_string(process); };
  report({"First kernel of a process, cold compile", "Each further kernel, cold compile"},
         [&](int process) { return time_requests(cache(process), Origin::compiler); });
  report({"First kernel of a process, warm disk", "Each further kernel from disk"},
         [&](int process) { return time_requests(cache(process), Origin::disk); });
  report({"Host time of a call", "Host time of the bare driver call"},
         [&](int process) { return time_launches(cache(process)); });
  report({"GEMM with the activation, cold compile", "GEMM, cold compile"}, [&](int process) {
    return time_compiles(cache(process), MaskedMoe{.h = 4096, .d = 2048}.parameters());
  });
  report({"Host time of masked_gemm", "Host time of masked_moe"},
         [&](int process) { return time_gemm_launches(cache(process)); });
  report({"Host time of fused_moe, one token", "Host time of fused_moe"},
         [&](int process) { return time_fused_launches(cache(process)); });
  report({"Attention, cold compile", "Its quantiser, cold compile"},
         [&](int process) { return time_compiles(cache(process), Attention{128}.parameters()); });
  report({"Host time of attention_fp8", "Host time of attention"},
         [&](int process) { return time_attention_launches(cache(process)); });
}

}  // namespace
}  // namespace warpkiln::tools

// NOLINTNEXTLINE(bugprone-exception-escape): only without a temporary folder
int main() {
  std::string scratch = std::filesystem::temp_directory_path() / "warpkiln-jit-bench-XXXXXX";
  if (mkdtemp(scratch.data()) == nullptr) {
    std::perror(scratch.c_str());
    return 1;
  }
  int status = 0;
  try {
    warpkiln::tools::run(scratch);
  } catch (const std::exception& error) {
    fmt::print(stderr, "{}\n", error.what());
    status = 1;
  }
  std::filesystem::remove_all(scratch);
  return status;
}

#include "runtime/tuning/template_subject.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "runtime/cuda/device.hpp"
#include "warpkiln/errors.hpp"

namespace warpkiln {
namespace {

constexpr std::size_t guard_bytes = ArgumentCopies::guard_bytes;

/// An integer may be an index or a counter, for which 0 is the safest guess.
unsigned char fill_of(const MemoryRun& run) { return is_floating(run.dtype) ? poison : 0; }

}  // namespace

void TemplateSubject::compile(std::span<const Parameters> candidates) {
  // Without its space, whose constraint need not be thread-safe.
  const Template plain = kernel_.with_space({});
  parallel_in_context(candidates.size(), [&](std::size_t index) {
    try {
      runtime_.get(plain, candidates[index]);
    } catch (const Error&) {
      return;  // check() meets it again.
    }
  });
}

void TemplateSubject::run_once(const Kernel& kernel) const {
  copies_->restore(1, nullptr);
  for (const Output& output : outputs_) {
    const MemoryRun& run = copies_->runs()[output.run];
    std::byte* data = copies_->data(output.run);
    start_fill(data - guard_bytes, poison, guard_bytes);
    start_fill(data + run.bytes, poison, guard_bytes);
    if (output.is_filled) start_fill(data, fill_of(run), run.bytes);
  }
  LaunchConfig config = launch_.config(kernel.parameters());
  config.stream = nullptr;
  copies_->launch(kernel, config, 0);
  synchronize();
}

Comparison TemplateSubject::comparison(const Output& output) const {
  const MemoryRun& run = copies_->runs()[output.run];
  return {run.dtype, run.bytes + 2 * guard_bytes, copies_->data(output.run) - guard_bytes,
          output.expected.data()};
}

void TemplateSubject::keep_results() const {
  for (const Output& output : outputs_) {
    const Comparison arrays = comparison(output);
    start_copy(output.expected.data(), arrays.actual, arrays.bytes, nullptr);
  }
}

/// Whether the kernel writes to an output, and ignores what it held: filling it changes no result.
bool TemplateSubject::can_fill(const Kernel& kernel, Output& output) {
  output.is_filled = true;
  run_once(kernel);
  output.is_filled = false;
  const MemoryRun& filled = copies_->runs()[output.run];
  const DeviceBuffer untouched(filled.bytes);
  untouched.fill(fill_of(filled));
  if (find_difference(runtime_,
                      {DType::uint8, filled.bytes, copies_->data(output.run), untouched.data()}, 0)
          .empty()) {
    return false;
  }
  return std::ranges::all_of(outputs_, [&](const Output& other) {
    const MemoryRun& run = copies_->runs()[other.run];
    const Comparison arrays{run.dtype,
                            run.bytes,
                            copies_->data(other.run),
                            other.expected.data() + guard_bytes,
                            &other == &output || other.is_filled ? run.source : nullptr,
                            fill_of(run)};
    return find_difference(runtime_, arrays, launch_.tolerance).empty();
  });
}

void TemplateSubject::learn_from_default(const Kernel& kernel) {
  copies_.emplace(kernel.interface(), arguments_);
  const auto runs = copies_->runs();
  for (std::size_t run = 0; run < runs.size(); ++run) {
    if (runs[run].is_written)
      outputs_.push_back({run, DeviceBuffer(runs[run].bytes + 2 * guard_bytes)});
  }
  if (outputs_.empty()) {
    throw InvalidArgument(fmt::format(
        "{}: tuning compares the tensors that the kernel can write, but it is given none",
        kernel_.name()));
  }
  run_once(kernel);
  keep_results();
  for (Output& output : outputs_) {
    output.is_filled = !runs[output.run].is_shared && can_fill(kernel, output);
  }
  run_once(kernel);
  keep_results();
  timer_.emplace(runtime_);
}

std::string TemplateSubject::check(const Parameters& candidate, Effort /*effort*/) {
  const Kernel kernel = runtime_.get(kernel_, candidate);
  const bool is_default = !copies_;
  if (is_default) learn_from_default(kernel);
  run_once(kernel);
  for (const Output& output : outputs_) {
    const std::string difference = find_difference(runtime_, comparison(output), launch_.tolerance);
    if (difference.empty()) continue;
    return fmt::format("{} or the memory around it differs from {}: {}",
                       kernel.interface().describe_argument(copies_->runs()[output.run].argument),
                       is_default ? "one run to the next" : "the default's", difference);
  }
  return "";
}

// No call of a burst meets the memory of another, so even a kernel that works in place always sees
// the caller's data.
std::vector<Samples> TemplateSubject::time(std::size_t /*case_index*/,
                                           std::span<const Parameters> candidates, Effort effort) {
  const int calls = std::min(copies_->count(), Timer::calls(copies_->bytes(), effort));
  std::vector<Burst> bursts;
  for (const Parameters& candidate : candidates) {
    const Kernel kernel = runtime_.get(kernel_, candidate);
    LaunchConfig config = launch_.config(candidate);
    bursts.push_back(timer_->capture(calls, [&](int copy, Stream stream) {
      config.stream = stream;
      copies_->launch(kernel, config, copy);
    }));
    bursts.back().reset = [&](Stream stream) { copies_->restore(calls, stream); };
  }
  return timer_->race(bursts, effort);
}

}  // namespace warpkiln

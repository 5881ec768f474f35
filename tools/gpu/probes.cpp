#include "tools/gpu/probes.hpp"

#include "generator/arithmetic.hpp"

namespace warpkiln::tools {
namespace {

constexpr unsigned threads = 256;
constexpr int vectors_per_thread = 4;

unsigned grid_for(std::int64_t items, std::int64_t items_per_thread) {
  return ceil_div(items, threads * items_per_thread);
}

}  // namespace

Template embedded_template(std::span<const EmbeddedFile> files, const std::string& name) {
  return Template::from_source(name, std::string(find_embedded(files, name + ".cu")->text));
}

void start_counting(const Runtime& runtime, const DeviceBuffer& buffer, const DeviceBuffer& total,
                    Stream stream) {
  const auto vectors = static_cast<std::int64_t>(buffer.size() / 16);
  const Kernel kernel = runtime.get(embedded_template(embedded_probes(), "count_unpoisoned"),
                                    {{"VECTORS", vectors_per_thread}});
  kernel.launch({.grid = grid_for(vectors, vectors_per_thread), .block = threads, .stream = stream},
                buffer.data(), vectors, total.data());
}

std::uint64_t count_unpoisoned(const Runtime& runtime, const DeviceBuffer& buffer) {
  std::uint64_t count = 0;
  const DeviceBuffer total(sizeof count);
  total.fill(0);
  start_counting(runtime, buffer, total, nullptr);
  total.read(&count, {0, sizeof count});
  return count;
}

void fill_random_bf16(const Runtime& runtime, const DeviceBuffer& buffer) {
  const auto pairs = static_cast<std::int64_t>(buffer.size() / 4);
  runtime.get(embedded_template(embedded_probes(), "fill_random"))
      .launch({.grid = grid_for(pairs, 1), .block = threads}, buffer.data(), pairs);
  synchronize();
}

Kernel empty_kernel(const Runtime& runtime) {
  return runtime.get(embedded_template(embedded_probes(), "empty"));
}

}  // namespace warpkiln::tools

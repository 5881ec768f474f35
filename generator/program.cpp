#include "generator/program.hpp"

#include <fmt/format.h>

#include "generator/definition.hpp"
#include "warpkiln/errors.hpp"

namespace warpkiln {

Digest Program::key() const {
  std::string fields = fmt::format("warpkiln {}\n", cache_format);
  const auto add = [&](std::string_view field) {
    fields.append(std::to_string(field.size())).append(":").append(field);
  };
  add(entry);
  add(target->name);
  add(Digest::of(source.text).hex());  // With its parameters and building blocks.
  for (const std::string& header : source.headers) add(Digest::of(header).hex());
  for (const std::string& option : options) add(option);
  return Digest::of(fields);
}

std::vector<KernelRequest> requests_for(std::span<const BuiltinKernel> kernels) {
  std::vector<KernelRequest> requests;
  for (const auto& [name, parameters] : kernels) {
    requests.push_back({Template::builtin(name), parameters});
  }
  return requests;
}

Program make_program(const Template& kernel, const Parameters& given, const Target& target) {
  const Parameters resolved = kernel.resolve(given);
  if (const auto* builtin = kernel.definition().declaration;
      builtin != nullptr && !builtin->runs_on(target)) {
    throw Unavailable(
        fmt::format("{} needs a Hopper GPU such as the H100 (sm_90a), but the target is {}",
                    kernel.name(), target.name));
  }
  std::string label = fmt::format("{} {}", kernel.name(), target.name);
  if (!resolved.empty()) label += ' ' + to_string(resolved);
  return {
      .entry = kernel.name(),
      .label = std::move(label),
      .source = render(kernel, resolved),
      .target = &target,
      // --minimal leaves out textures and the device runtime. No header is looked for in the
      // working directory, which the key does not cover. ptxas reports its resources.
      .options = {"--std=c++20", "--minimal", "--no-source-include", "--ptxas-options=--verbose"}};
}

}  // namespace warpkiln

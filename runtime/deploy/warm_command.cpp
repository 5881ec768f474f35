#include "runtime/deploy/warm_command.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "generator/definition.hpp"
#include "generator/identifier.hpp"

namespace warpkiln {
namespace {

std::string shell_word(const std::string& word) {
  const auto is_plain = [](char c) {
    return continues_identifier(c) || std::string_view("-+=./").contains(c);
  };
  if (std::ranges::all_of(word, is_plain)) return word;
  std::string quoted = "'";
  for (const char c : word) quoted += c == '\'' ? R"('\'')" : std::string(1, c);
  return quoted + "'";
}

std::string command_for(const RuntimeState& state, const Target& target,
                        const KernelRequest& request) {
  const TemplateDefinition& code = request.kernel.definition();
  std::vector<std::string> words{code.kernel.name};
  if (code.declaration == nullptr && code.path.empty()) {
    // Only a manifest can take source text to the command.
    return "WARPKILN_STRICT=0 WARPKILN_RECORD_MANIFEST=run.json YOUR_PROGRAM && " +
           warm_command(state, target, {"--manifest", "run.json"});
  }
  if (code.declaration == nullptr) words = {code.path, "--kernel", code.kernel.name};
  for (const auto& folder : code.include_dirs) words.insert(words.end(), {"-I", folder});
  for (const auto& [name, value] : request.kernel.resolve(request.parameters)) {
    words.push_back(name + '=' + value.text());
  }
  return warm_command(state, target, std::move(words));
}

}  // namespace

std::string warm_command(const RuntimeState& state, const Target& target,
                         std::vector<std::string> words) {
  words.insert(words.end(), {"--arch", std::string(target.name)});
  std::filesystem::path folder = state.cubins.folder().path();
  if (const auto others = state.cubins.read_only_folders(); folder.empty() && !others.empty()) {
    folder = others.front().path();
  }
  if (!folder.empty()) words.insert(words.end(), {"--cache-dir", folder});
  if (!state.records.read()->records.empty()) {
    words.insert(words.end(), {"--records", state.records.path()});
  }
  std::ranges::transform(words, words.begin(), shell_word);
  return fmt::format("warpkiln warm {}", fmt::join(words, " "));
}

std::string warm_kernels_command(const RuntimeState& state, const Target& target,
                                 std::span<const KernelRequest> requests) {
  std::vector<std::string> commands;
  for (const KernelRequest& request : requests) {
    commands.push_back(command_for(state, target, request));
  }
  return fmt::format("{}", fmt::join(commands, " &&\n  "));
}

}  // namespace warpkiln

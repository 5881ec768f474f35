#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "generator/code_scan.hpp"
#include "generator/declaration.hpp"

namespace warpkiln {

struct SourceFile {
  std::string name;  ///< As compile errors show it. Relative, so that keys hold no folder.
  std::string text;
};

/// The code behind a Template.
struct TemplateDefinition {
  KernelHeading kernel;
  SourceFile file;
  /// The user's headers. Includes name them by header_alias().
  std::vector<SourceFile> headers{};
  std::string revision{};
  /// Unlike the revision it covers the kernel's and the files' names. Empty for a built-in kernel.
  std::string id{};
  const KernelDeclaration* declaration = nullptr;  ///< Of a built-in kernel.
  /// Where a template file was read, for messages alone. Empty for any other template.
  std::filesystem::path path{};
  std::vector<std::filesystem::path> include_dirs{};
};

inline std::string header_alias(std::size_t index) {
  return "warpkiln-header-" + std::to_string(index);
}

}  // namespace warpkiln

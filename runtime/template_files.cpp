// The ways to make a Template that read the disk.

#include <fmt/format.h>

#include "generator/embedded.hpp"
#include "generator/identifier.hpp"
#include "generator/user_source.hpp"
#include "runtime/cuda/nvrtc.hpp"
#include "runtime/files.hpp"
#include "warpkiln/errors.hpp"
#include "warpkiln/template.hpp"

namespace warpkiln {
namespace {

namespace fs = std::filesystem;

std::string read_source(const fs::path& path) {
  return read_named_file(path, max_source_bytes + 1);
}

std::optional<SourceLocation> locate(const fs::path& path, const fs::path& name) {
  std::error_code missing;
  if (!fs::is_regular_file(path, missing)) return std::nullopt;
  return SourceLocation{fs::canonical(path), name.lexically_normal()};
}

std::optional<SourceLocation> locate_in(const std::vector<fs::path>& folders,
                                        const std::string& name) {
  for (const fs::path& folder : folders) {
    if (auto found = locate(folder / name, name)) return found;
  }
  return std::nullopt;
}

std::vector<fs::path> toolkit_folders() {
  try {
    return Nvrtc::instance().header_folders();
  } catch (const Unavailable&) {
    return {};
  }
}

HeaderSource header_source(const std::vector<fs::path>& folders) {
  for (const fs::path& folder : folders) {
    if (std::error_code unknown; !fs::is_directory(folder, unknown)) {
      throw InvalidArgument(fmt::format("there is no include folder {}", folder.string()));
    }
  }
  const auto find = [folders](const IncludeLine& include, const SourceLocation& includer) {
    std::optional<SourceLocation> found;
    // The compiler would open an absolute path by itself.
    const bool is_beside = include.form == IncludeLine::Form::quoted && !includer.path.empty();
    if (is_beside || fs::path(include.name).is_absolute()) {
      found = locate(includer.path.parent_path() / include.name,
                     fs::path(includer.name).parent_path() / include.name);
    }
    if (!found) found = locate_in(folders, include.name);
    if (found || find_embedded(embedded_templates(), include.name) != nullptr) return found;
    return locate_in(toolkit_folders(), include.name);
  };
  return {find, read_source};
}

}  // namespace

Template Template::from_source(const std::string& name, std::string_view source,
                               const std::vector<fs::path>& include_dirs) {
  require_identifier(name, "a kernel name");
  return Template(define_template(name, {{}, name + ".cu"}, source, header_source(include_dirs)));
}

Template Template::from_file(const fs::path& path, const TemplateFileOptions& options) {
  const std::string text = read_source(path);
  const SourceLocation location{fs::canonical(path), path.filename()};
  std::vector<fs::path> folders = options.include_dirs;
  folders.push_back(location.path.parent_path());
  TemplateDefinition definition =
      define_template(options.kernel, location, text, header_source(folders));
  // Not the canonical path: a link's own name is part of the key.
  definition.path = fs::absolute(path);
  for (const fs::path& folder : options.include_dirs) {
    definition.include_dirs.push_back(fs::absolute(folder));
  }
  return Template(std::move(definition));
}

}  // namespace warpkiln

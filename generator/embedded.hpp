#pragma once

#include <span>
#include <string_view>

namespace warpkiln {

struct EmbeddedFile {
  std::string_view path;
  std::string_view text;
};

/// The files of templates/, by their path in it. Defined by cmake/embed.cmake.
std::span<const EmbeddedFile> embedded_templates();

/// Null if there is none.
inline const EmbeddedFile* find_embedded(std::span<const EmbeddedFile> files,
                                         std::string_view path) {
  for (const EmbeddedFile& file : files) {
    if (file.path == path) return &file;
  }
  return nullptr;
}

}  // namespace warpkiln

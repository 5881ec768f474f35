#include "generator/user_source.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "generator/digest.hpp"
#include "generator/embedded.hpp"
#include "generator/identifier.hpp"
#include "warpkiln/errors.hpp"

namespace warpkiln {
namespace {

/// Without a byte order mark or carriage returns, so that the key does not depend on the editor.
std::string plain_text(std::string_view bytes, std::string_view name) {
  if (bytes.size() > max_source_bytes) {
    throw InvalidArgument(fmt::format("{} is larger than {} MiB", name, max_source_bytes >> 20));
  }
  if (bytes.contains('\0')) {
    throw InvalidArgument(fmt::format("{} holds a NUL byte; save it as UTF-8 text", name));
  }
  if (bytes.starts_with("\xef\xbb\xbf")) bytes.remove_prefix(3);
  std::string text;
  text.reserve(bytes.size() + 1);
  for (std::size_t i = 0; i < bytes.size(); ++i) {
    if (bytes.substr(i, 2) != "\r\n") text += bytes[i] == '\r' ? '\n' : bytes[i];
  }
  if (!text.ends_with('\n')) text += '\n';
  return text;
}

/// Follows includes, and points each at the copy that the compiler will be handed. The compiler
/// itself reads no file, so whatever it sees is in the key.
class HeaderCollector {
 public:
  explicit HeaderCollector(const HeaderSource& source) : source_(source) {}

  SourceFile redirect(const SourceLocation& location, std::string_view bytes) {
    const std::string text = plain_text(bytes, location.name);
    total_bytes_ += text.size();
    if (total_bytes_ > max_total_source_bytes || found_.size() > max_headers) {
      throw InvalidArgument(fmt::format("at {}, the template has more than {} headers or {} MiB",
                                        location.name, max_headers, max_total_source_bytes >> 20));
    }
    SourceFile file{location.name, ""};
    std::size_t done = 0;
    for (const IncludeLine& include : find_includes(text)) {
      if (const auto directive = replacement(include, location)) {
        file.text.append(text, done, include.begin - done).append(*directive);
        done = include.end;
      }
    }
    file.text.append(text, done);
    return file;
  }

  std::vector<SourceFile> read_all() {
    std::vector<SourceFile> headers;
    while (headers.size() < found_.size()) {
      const SourceLocation location = found_[headers.size()];
      headers.push_back(redirect(location, source_.read(location.path)));
    }
    return headers;
  }

 private:
  std::optional<std::string> replacement(const IncludeLine& include,
                                         const SourceLocation& includer) {
    if (include.form == IncludeLine::Form::computed) {
      return "error an include must name its header in quotes or angle brackets, but has";
    }
    if (const auto header = source_.find(include, includer)) {
      const auto [entry, is_new] = index_by_path_.emplace(header->path, found_.size());
      if (is_new) found_.push_back(*header);
      return fmt::format("include \"{}\"", header_alias(entry->second));
    }
    if (find_embedded(embedded_templates(), include.name) == nullptr) return std::nullopt;
    return fmt::format("include \"{}\"", include.name);
  }

  const HeaderSource& source_;
  std::vector<SourceLocation> found_;
  std::map<std::filesystem::path, std::size_t> index_by_path_;
  std::size_t total_bytes_ = 0;
};

KernelHeading choose_kernel(const std::string& wanted, const SourceFile& file) {
  const std::vector<KernelHeading> kernels = find_kernels(file.text);
  if (wanted.empty() && kernels.size() == 1) return kernels.front();
  const std::string name =
      wanted.empty() ? std::filesystem::path(file.name).stem().string() : wanted;
  std::vector<std::string> names;
  for (const KernelHeading& kernel : kernels) {
    if (kernel.name == name) return kernel;
    names.push_back(kernel.name);
  }
  if (wanted.empty() && !kernels.empty()) {
    throw InvalidArgument(fmt::format("{} has several kernels; name one of {:.1000}", file.name,
                                      alternatives(names)));
  }
  return {name};  // A macro or a header may define it. If not, the compiler says so.
}

std::string revision_of(const TemplateDefinition& definition) {
  std::string hashes = Digest::of(definition.file.text).hex();
  for (const SourceFile& header : definition.headers) hashes += Digest::of(header.text).hex();
  return Digest::of(hashes).hex().substr(0, 16);
}

std::string id_of(const TemplateDefinition& definition) {
  std::string names = definition.file.name;
  for (const SourceFile& header : definition.headers) names += '\0' + header.name;
  return fmt::format("{}-{:.16}", definition.kernel.name,
                     Digest::of(definition.revision + names).hex());
}

}  // namespace

TemplateDefinition define_template(const std::string& kernel_name, const SourceLocation& location,
                                   std::string_view text, const HeaderSource& headers) {
  HeaderCollector collector(headers);
  TemplateDefinition definition{.kernel = {}, .file = collector.redirect(location, text)};
  definition.kernel = choose_kernel(kernel_name, definition.file);
  require_identifier(definition.kernel.name, "a kernel name");
  definition.headers = collector.read_all();
  definition.revision = revision_of(definition);
  definition.id = id_of(definition);
  return definition;
}

}  // namespace warpkiln

#include "generator/code_scan.hpp"

#include <algorithm>
#include <map>
#include <span>

#include "generator/identifier.hpp"

namespace warpkiln {
namespace {

struct Token {
  std::string_view text;  ///< Empty at the end.
  bool starts_line = false;

  bool is_word() const { return !text.empty() && starts_identifier(text.front()); }
};

/// Splits text into words, numbers, literals and single marks.
class Lexer {
 public:
  explicit Lexer(std::string_view text) : rest_(text) {}

  Token next() {
    const bool starts_line = skip_blanks() || is_first_;
    is_first_ = false;
    if (rest_.empty()) return {rest_, true};
    const char first = rest_.front();
    if (first == '"' || first == '\'') return {take(literal_length(first)), starts_line};
    return {take(continues_identifier(first) ? word_length() : 1), starts_line};
  }

 private:
  std::string_view take(std::size_t length) {
    const std::string_view taken = rest_.substr(0, length);
    rest_.remove_prefix(taken.size());
    return taken;
  }

  std::size_t length_through(std::string_view closing, std::size_t from) const {
    const std::size_t at = rest_.find(closing, from);
    return at == std::string_view::npos ? rest_.size() : at + closing.size();
  }

  /// Returns whether a line ended.
  bool skip_blanks() {
    bool has_newline = false;
    while (!rest_.empty()) {
      if (rest_.starts_with("/*")) {
        take(length_through("*/", 2));
      } else if (rest_.starts_with("//")) {
        while (take(rest_.find('\n')).ends_with('\\')) take(1);
      } else if (rest_.starts_with("\\\n")) {
        take(2);
      } else if (static_cast<unsigned char>(rest_.front()) <= ' ') {
        has_newline |= take(1) == "\n";
      } else {
        break;
      }
    }
    return has_newline;
  }

  /// An unclosed one, as in `#error don't`, ends with its line.
  std::size_t literal_length(char quote) const {
    std::size_t end = 1;
    while (end < rest_.size() && rest_[end] != '\n') {
      if (rest_[end] == quote) return end + 1;
      end += rest_[end] == '\\' ? 2 : 1;
    }
    return end;
  }

  /// Also takes a number's digit separators, and a raw string with its prefix.
  std::size_t word_length() const {
    const bool is_number = !starts_identifier(rest_.front());
    const auto* const end = std::ranges::find_if_not(
        rest_, [&](char c) { return continues_identifier(c) || (is_number && c == '\''); });
    const std::size_t length = end - rest_.begin();
    if (length > 3 || rest_.substr(length - 1, 2) != "R\"") return length;
    constexpr std::size_t longest_delimiter = 16;
    const std::string_view opening = rest_.substr(length + 1, longest_delimiter + 1);
    const std::string delimiter(opening.substr(0, opening.find('(')));
    return length_through(')' + delimiter + '"', length + 1);
  }

  std::string_view rest_;
  bool is_first_ = true;
};

std::vector<Token> tokens_outside_directives(std::string_view text) {
  std::vector<Token> tokens;
  Lexer lexer(text);
  bool is_in_directive = false;
  for (Token token = lexer.next(); !token.text.empty(); token = lexer.next()) {
    if (token.starts_line) is_in_directive = token.text == "#";
    if (!is_in_directive) tokens.push_back(token);
  }
  return tokens;
}

/// Takes a parenthesised list from the front of `rest`, and gives the last word of each item.
std::vector<std::string> take_list(std::span<const Token>& rest) {
  std::vector<std::string> words;
  int depth = 0;
  do {
    const Token token = rest.front();
    rest = rest.subspan(1);
    if (token.text == "(" || token.text == "[") ++depth;
    if (token.text == ")" || token.text == "]") --depth;
    if (depth != 1) continue;
    if (token.text == "," || token.text == "(") words.emplace_back();
    if (token.is_word()) words.back() = token.text;
  } while (depth > 0 && !rest.empty());
  return words;
}

/// Takes what follows __global__. Attributes such as __launch_bounds__(256) look like the name and
/// its arguments, but start with two underscores.
KernelHeading take_heading(std::span<const Token>& rest) {
  KernelHeading heading;
  while (rest.size() > 1 && rest.front().text != "{" && rest.front().text != ";") {
    const Token token = rest.front();
    rest = rest.subspan(1);
    if (!token.is_word() || rest.front().text != "(") continue;
    std::vector<std::string> names = take_list(rest);
    if (!token.text.starts_with("__")) heading = {std::string(token.text), "", std::move(names)};
  }
  return heading;
}

/// The namespaces that are open, by the braces seen so far.
class Scope {
 public:
  void see(const Token& token) {
    if (token.text == "{") {
      lengths_.push_back(name_.size());
      if (!opening_.empty() && name_.size() < longest) name_ += opening_ + "::";
    } else if (token.text == "}" && !lengths_.empty()) {
      name_.resize(lengths_.back());
      lengths_.pop_back();
    }
    const bool is_name = is_opening_ && (token.is_word() || token.text == ":");
    if (is_name) {
      opening_ += token.text;
    } else {
      opening_.clear();
    }
    is_opening_ = is_name || token.text == "namespace";
  }

  std::string name() const { return name_.substr(0, longest); }

 private:
  static constexpr std::size_t longest = 1024;

  std::string name_;
  std::vector<std::size_t> lengths_;
  std::string opening_;
  bool is_opening_ = false;
};

}  // namespace

std::vector<IncludeLine> find_includes(std::string_view text) {
  const auto offset = [&](const Token& token) -> std::size_t {
    return token.text.data() - text.data();
  };
  std::vector<IncludeLine> includes;
  Lexer lexer(text);
  Token before;
  for (Token token = lexer.next(); !token.text.empty(); before = token, token = lexer.next()) {
    if (!before.starts_line || before.text != "#" || token.text != "include") continue;
    const std::size_t begin = offset(token);
    const std::size_t opening = offset(Lexer(lexer).next());
    const bool is_quoted = text.substr(opening).starts_with('"');
    const std::size_t closing = text.find_first_of(is_quoted ? "\"\n" : ">\n", opening + 1);
    const bool is_closed = closing != std::string_view::npos && text[closing] != '\n';
    if (is_closed && (is_quoted || text[opening] == '<')) {
      includes.push_back({is_quoted ? IncludeLine::Form::quoted : IncludeLine::Form::angled,
                          std::string(text.substr(opening + 1, closing - opening - 1)), begin,
                          closing + 1});
    } else {
      includes.push_back({IncludeLine::Form::computed, "", begin, begin + token.text.size()});
    }
  }
  return includes;
}

std::vector<KernelHeading> find_kernels(std::string_view text) {
  const std::vector<Token> tokens = tokens_outside_directives(text);
  std::map<std::string, KernelHeading> by_name;
  Scope scope;
  for (std::span<const Token> rest = tokens; !rest.empty();) {
    const Token token = rest.front();
    rest = rest.subspan(1);
    scope.see(token);
    if (token.text != "__global__") continue;
    KernelHeading heading = take_heading(rest);
    heading.scope = scope.name();
    if (!heading.name.empty()) by_name[heading.name] = heading;
  }
  std::vector<KernelHeading> kernels;
  kernels.reserve(by_name.size());
  for (auto& [name, heading] : by_name) kernels.push_back(std::move(heading));
  return kernels;
}

}  // namespace warpkiln

# Writes OUTPUT, a C++ file whose FUNCTION returns the FILES under ROOT (generator/embedded.hpp).
set(rows "")
foreach(file IN LISTS FILES)
  file(READ "${ROOT}/${file}" text)
  string(APPEND rows "      {\"${file}\", R\"embedded(${text})embedded\"},\n")
endforeach()
file(WRITE "${OUTPUT}" "#include \"generator/embedded.hpp\"

namespace warpkiln {

std::span<const EmbeddedFile> ${FUNCTION}() {
  static constexpr EmbeddedFile files[] = {
${rows}  };
  return files;
}

}  // namespace warpkiln
")

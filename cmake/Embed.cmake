# Writes OUTPUT, a C++ file in which the function NAME returns the bytes of INPUT.
if(ELF)
  # The assembler reads the file itself: as a string literal, a program built with sanitizers takes
  # minutes. The hash in the label makes a compiler cache see each change.
  file(SHA1 ${INPUT} hash)
  file(SIZE ${INPUT} size)
  file(CONFIGURE OUTPUT ${OUTPUT} @ONLY CONTENT [[
#include "@NAME@.hpp"
asm(".pushsection .rodata\n"
    ".globl @NAME@_@hash@\n"
    ".hidden @NAME@_@hash@\n"
    "@NAME@_@hash@: .incbin \"@INPUT@\"\n"
    ".popsection");
extern "C" const char @NAME@_@hash@[];
std::string_view gputally::embedded::@NAME@() { return {@NAME@_@hash@, @size@}; }
]])
  file(TOUCH ${OUTPUT})
  return()
endif()
file(READ ${INPUT} digits HEX)
string(REGEX REPLACE "(..)" "\\\\x\\1" bytes "${digits}")
file(WRITE ${OUTPUT} "#include \"${NAME}.hpp\"
std::string_view gputally::embedded::${NAME}() {
  static constexpr char kBytes[] = \"${bytes}\";
  return {kBytes, sizeof kBytes - 1};
}
")

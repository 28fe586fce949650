# Writes OUTPUT, a C++ file in which the function NAME returns the bytes of INPUT.
file(READ ${INPUT} digits HEX)
string(REGEX REPLACE "(..)" "\\\\x\\1" bytes "${digits}")
file(WRITE ${OUTPUT} "#include \"${NAME}.hpp\"
std::string_view gputally::embedded::${NAME}() {
  static constexpr char kBytes[] = \"${bytes}\";
  return {kBytes, sizeof kBytes - 1};
}
")

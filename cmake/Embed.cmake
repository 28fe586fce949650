# Writes OUTPUT, a C++ file in which the function NAME returns the bytes of INPUT.
file(READ ${INPUT} digits HEX)
string(REGEX REPLACE "(..)" "0x\\1," bytes "${digits}")
file(WRITE ${OUTPUT} "#include \"${NAME}.hpp\"
std::string_view gputally::embedded::${NAME}() {
  alignas(8) static const unsigned char kBytes[] = {${bytes}};
  return {reinterpret_cast<const char*>(kBytes), sizeof kBytes};
}
")

// Catch2 3 brings its own main. Linting Catch2 2's would take a minute, and none of it is ours.
#if !defined(__clang_analyzer__) && __has_include(<catch2/catch.hpp>)
#define CATCH_CONFIG_MAIN
#include <catch2/catch.hpp>
#endif

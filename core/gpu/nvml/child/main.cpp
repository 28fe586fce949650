#include "core/gpu/nvml/child/server.hpp"

int main(int argc, char** argv) {
  if (argc < 2) return 2;
  gputally::nvml::serve_nvml({argv + 1, argv + argc});
}

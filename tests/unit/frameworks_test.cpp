#include "core/identity/frameworks.hpp"

#include <algorithm>

#include "testing.hpp"

namespace gputally::testing {
namespace {

std::string by_libraries(std::string_view paths, const std::string& access = "r-xp") {
  std::string maps;
  for (const std::string_view path : split(paths, ' ')) {
    maps.append("1000-2000 ").append(access).append(" 00000000 08:01 42   ").append(path) += '\n';
  }
  return Frameworks().from_maps(maps).name;
}

std::string by_command(std::string command) {
  std::ranges::replace(command, ' ', '\0');
  return Frameworks().from_arguments(command).name;
}

TEST_CASE("the most specific library wins") {
  const std::string site = " /env/site-packages/";
  const std::string torch = site + "torch/lib/libtorch_cuda.so /usr/lib/libavcodec.so.60";
  const std::string tokenizers = site + "tokenizers/tokenizers.abi3.so";
  CHECK(by_libraries("/usr/lib/libc.so.6").empty());
  CHECK(by_libraries("/usr/lib/libavcodec.so.60") == "ffmpeg");
  CHECK(by_libraries(torch + site + "triton/_C/libtriton.so") == "pytorch");
  CHECK(by_libraries(torch + tokenizers) == "transformers");
  CHECK(by_libraries(torch + site + "ray/_raylet.so") == "ray");
  CHECK(by_libraries(site + "vllm/_C.abi3.so" + torch + tokenizers + site + "ray/_raylet.so") ==
        "vllm");
  CHECK(by_libraries(site + "vllm/_C.abi3.so" + site + "sgl_kernel/common_ops.abi3.so") ==
        "sglang");
  CHECK(by_libraries(torch + " /usr/lib/libnvinfer.so.10") == "tensorrt");
  CHECK(by_libraries("/opt/lib/libtritonserver.so /usr/lib/libnvinfer.so.10") == "triton");
  CHECK(by_libraries("/usr/lib/libllama.so") == "llama.cpp");
  CHECK(by_libraries("/usr/lib/ollama/libggml-cuda.so") == "ollama");
  CHECK(by_libraries(site + "tensorflow/libtensorflow_framework.so.2") == "tensorflow");
  CHECK(by_libraries(site + "jaxlib/xla_extension.so") == "jax");
  CHECK(by_libraries(site + "onnxruntime/capi/onnxruntime_pybind11_state.so") == "onnxruntime");
  CHECK(by_libraries(site + "xgboost/lib/libxgboost.so") == "xgboost");
}

TEST_CASE("a folder that only shares a framework's name is no clue") {
  CHECK(by_libraries("/cache/vllm/weights.bin", "r--s").empty());
  CHECK(by_libraries("/envs/vllm/lib/python3.12/site-packages/torch/lib/libc10.so") == "pytorch");
  CHECK(by_libraries("/conda/envs/vllm/lib/libz.so.1 /conda/envs/vllm/bin/python3.12").empty());
}

TEST_CASE("arguments and titles") {
  CHECK(by_command("/usr/bin/python3 -u /env/bin/vllm serve model") == "vllm");
  CHECK(by_command("python -m vllm.entrypoints.openai.api_server") == "vllm");
  CHECK(by_command("VLLM::EngineCore") == "vllm");
  CHECK(by_command("ray::Trainer.fit()") == "ray");
  CHECK(by_command("java -cp x org.apache.spark.executor.CoarseGrainedExecutorBackend") == "spark");
  CHECK(by_command("/usr/bin/ollama runner") == "ollama");
  CHECK(by_command("./llama-server -m x.gguf") == "llama.cpp");
  CHECK(by_command("python array.py --out /data/vllm --spray x-ray").empty());
  CHECK(by_command("grep vllm").empty());
  CHECK(by_command("python train.py --out sglang.json vllm").empty());
  CHECK(by_command("python -W ignore -m sglang.launch_server") == "sglang");
  CHECK(Frameworks().from_arguments("sglang::scheduler TP0").name == "sglang");
}

TEST_CASE("a bad clue is refused with its line") {
  CHECK(refusal([] {
          Frameworks().add("\n\nmine high library x\n", "f");
        }).starts_with("f, line 3:"));
}

}  // namespace
}  // namespace gputally::testing

#pragma once

#include <bpf/bpf.h>

#include <cerrno>
#include <cstdint>
#include <utility>
#include <vector>

namespace gputally::bpf {

/// A typed view of an eBPF hash map.
template <typename Key, typename Value>
class HashMap {
 public:
  explicit HashMap(int fd) : fd_(fd) {}

  [[nodiscard]] bool set(Key key, const Value& value) const {
    return bpf_map_update_elem(fd_, &key, &value, BPF_ANY) == 0;
  }

  void erase(Key key) const { bpf_map_delete_elem(fd_, &key); }

  [[nodiscard]] std::vector<std::pair<Key, Value>> entries() const {
    constexpr std::uint32_t kBatch = 256;
    std::vector<std::pair<Key, Value>> all;
    std::vector<Key> keys(kBatch);
    std::vector<Value> values(kBatch);
    std::uint64_t position = 0;
    for (void* from = nullptr;; from = &position) {
      std::uint32_t count = kBatch;
      const int error =
          bpf_map_lookup_batch(fd_, from, &position, keys.data(), values.data(), &count, nullptr);
      if (error != 0 && error != -ENOENT) return all;
      for (std::uint32_t i = 0; i < count; ++i) all.emplace_back(keys[i], values[i]);
      if (error != 0) return all;
    }
  }

 private:
  int fd_;
};

}  // namespace gputally::bpf

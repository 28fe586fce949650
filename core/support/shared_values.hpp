#pragma once

#include <memory>
#include <set>
#include <utility>

namespace gputally {

/// Keeps one copy of each value, for all who have an equal one.
template <typename T>
class SharedValues {
 public:
  std::shared_ptr<const T> share(T value) {
    return *values_.insert(std::make_shared<const T>(std::move(value))).first;
  }

  void forget_unused() {
    std::erase_if(values_, [](const auto& value) { return value.use_count() == 1; });
  }

 private:
  struct ByValue {
    bool operator()(const std::shared_ptr<const T>& left,
                    const std::shared_ptr<const T>& right) const {
      return *left < *right;
    }
  };

  std::set<std::shared_ptr<const T>, ByValue> values_;
};

}  // namespace gputally

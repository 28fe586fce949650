#pragma once

#include <memory>
#include <string>
#include <utility>

namespace gputally {

/// A text that does not change, so that its copies share one string.
class SharedText {
 public:
  SharedText() = default;
  SharedText(std::string text) : text_(std::make_shared<const std::string>(std::move(text))) {}
  SharedText(const char* text) : SharedText(std::string(text)) {}
  /// `part` is a member of `whole`.
  template <typename T>
  SharedText(const std::shared_ptr<const T>& whole, const std::string& part)
      : text_(whole, &part) {}

  [[nodiscard]] const std::string& text() const {
    static const std::string kEmpty;
    return text_ ? *text_ : kEmpty;
  }

 private:
  std::shared_ptr<const std::string> text_;
};

}  // namespace gputally

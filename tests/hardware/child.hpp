#pragma once

#include <sys/types.h>

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "clocks.hpp"

namespace gputally::hardware {

/// From now on, Ctrl-C and the like make `is_interrupted` true and do not end the process.
void catch_interruptions();
bool is_interrupted();

/// One end of a connection that carries short messages, each as a whole.
class Channel {
 public:
  explicit Channel(int socket) : socket_(socket) {}
  Channel(const Channel&) = delete;
  Channel& operator=(const Channel&) = delete;
  ~Channel();

  void send(const std::string& message) const;
  /// Nothing if the other end has closed, the deadline has passed, or the run was interrupted.
  [[nodiscard]] std::optional<std::string> receive(Micros deadline) const;

 private:
  int socket_;
};

/// A forked process in a group of its own. It ends with this object or with its parent, and no wait
/// for it is without a limit, because a driver can hold a process for ever.
class Child {
 public:
  /// If `body` throws, the child sends the message for `answer` to throw in turn.
  explicit Child(const std::function<void(const Channel&)>& body);
  Child(const Child&) = delete;
  Child& operator=(const Child&) = delete;
  ~Child();

  [[nodiscard]] pid_t pid() const { return pid_; }
  void send(const std::string& message) const { channel_->send(message); }
  /// The child's next message. Throws if there is none by the deadline.
  [[nodiscard]] std::string answer(Micros deadline) const;
  /// Whether the child has ended by the deadline.
  [[nodiscard]] bool ends_by(Micros deadline) const;

 private:
  pid_t pid_;
  std::optional<Channel> channel_;
};

/// For a Child's body: becomes the program, with no input, and with its output added to the files.
[[noreturn]] void become(std::vector<std::string> command, const std::string& output,
                         const std::string& errors);

bool is_installed(const std::string& program);

}  // namespace gputally::hardware

#pragma once

#include <cstdint>
#include <string>
#include <string_view>

// Text for a person at a terminal. All of it is printable UTF-8 by the time that it gets here.

namespace gputally {

struct Screen {
  std::size_t width = 0;  ///< 0 is no limit.
  bool colour = false;
};

enum class Tone : std::uint8_t { Plain, Strong, Good, Warning, Bad };

std::string paint(std::string_view text, Tone tone, Screen screen);

/// How many columns `text` takes.
std::size_t columns_of(std::string_view text);

/// `text`, or as much of it as fits in `width` with a `~` at its end.
std::string shorten(std::string_view text, std::size_t width);

/// `text` in lines that fit `width`, broken at spaces where it can be. Each ends in a newline.
std::string wrap(std::string_view text, std::size_t width);

/// As in `1.5 GiB` and `2h05m`.
std::string human_bytes(double bytes);
std::string human_seconds(double seconds);
std::string fixed(double value, int decimals);

}  // namespace gputally

#include "core/store/receipt_format.hpp"

#include "core/codec/json_codec.hpp"

namespace gputally::store {
namespace {

using codec::Json;

constexpr std::string_view kPrefix = "receipts-";
constexpr std::string_view kSuffix = ".jsonl";
constexpr std::array kOwnerTexts{&Owner::id, &Owner::kind, &Owner::user, &Owner::pod_namespace,
                                 &Owner::account};
/// The places in a receipt's array, after the owner's texts.
enum Place : std::uint8_t { Label = kOwnerTexts.size(), From, Until, Limited, FirstGpu };

/// Fills an account as the library reads a line, with no tree in between.
class ReceiptReader : public Json::json_sax_t {
 public:
  OwnerAccount account;
  [[nodiscard]] bool is_whole() const { return place_ >= FirstGpu; }

  bool string(std::string& text) override {
    if (depth_ == 2 && gpu_ == nullptr && place_ >= FirstGpu) {
      gpu_ = &account.gpus[printable(text)];
      return true;
    }
    if (depth_ != 1 || place_ > Label) return false;
    (place_ == Label ? account.label : account.owner.*kOwnerTexts.at(place_)) = printable(text);
    ++place_;
    return true;
  }

  bool number_unsigned(std::uint64_t number) override {
    if (!std::in_range<std::int64_t>(number)) return false;
    const auto value = static_cast<std::int64_t>(number);
    if (gpu_ != nullptr) {
      // A later release may add totals.
      if (total_ < kReceiptMetrics.size()) gpu_->totals.set(kReceiptMetrics.at(total_++), value);
    } else if (depth_ == 2 && place_ == Limited) {
      account.limited[cause_] = Nanos(value);
    } else if (depth_ == 1 && (place_ == From || place_ == Until)) {
      (place_++ == From ? account.from_unix_ms : account.until_unix_ms) = value;
    } else {
      return false;
    }
    return true;
  }

  bool null() override {
    ++total_;
    return gpu_ != nullptr;
  }
  bool key(std::string& text) override {
    cause_ = text;
    return true;
  }
  bool start_object(std::size_t /*size*/) override { return ++depth_ == 2 && place_ == Limited; }
  bool start_array(std::size_t /*size*/) override {
    return ++depth_ == 1 || (depth_ == 2 && place_ >= FirstGpu);
  }
  bool end_object() override { return end_array(); }
  bool end_array() override {
    if (--depth_ == 1) ++place_;
    gpu_ = nullptr;
    total_ = 0;
    return true;
  }

  bool boolean(bool /*value*/) override { return false; }
  bool number_integer(std::int64_t /*value*/) override { return false; }
  bool number_float(double /*value*/, const std::string& /*text*/) override { return false; }
  bool binary(Json::binary_t& /*value*/) override { return false; }
  bool parse_error(std::size_t /*position*/, const std::string& /*token*/,
                   const Json::exception& /*error*/) override {
    return false;
  }

 private:
  int depth_ = 0;
  std::size_t place_ = 0;
  std::string cause_;
  SavedHolding* gpu_ = nullptr;
  std::size_t total_ = 0;
};

std::string two_digits(unsigned number) {
  return (number < 10 ? "0" : "") + std::to_string(number);
}

}  // namespace

std::string receipts_name(std::int64_t unix_ms) {
  using namespace std::chrono;
  const year_month_day date{sys_days(floor<days>(milliseconds(unix_ms)))};
  return std::string(kPrefix) + std::to_string(static_cast<int>(date.year())) + '-' +
         two_digits(static_cast<unsigned>(date.month())) + '-' +
         two_digits(static_cast<unsigned>(date.day())) + std::string(kSuffix);
}

bool is_receipts_name(std::string_view name) {
  constexpr std::size_t kDateSize = 10;
  return strip_prefix(name, kPrefix) && strip_suffix(name, kSuffix) && name.size() == kDateSize &&
         name.find_first_not_of("0123456789-") == std::string_view::npos;
}

std::string to_line(const OwnerAccount& account) {
  Json line = Json::array();
  for (const auto text : kOwnerTexts) {
    line.push_back(printable(text == &Owner::id ? account.owner.key() : account.owner.*text));
  }
  line.push_back(printable(account.label));
  line.push_back(account.from_unix_ms);
  line.push_back(account.until_unix_ms);
  line.push_back(account.limited.empty() ? Json::object() : codec::Writer::write(account.limited));
  for (const auto& [gpu, holding] : account.gpus) {
    Json totals = Json::array({printable(gpu)});
    for (const Metric id : kReceiptMetrics)
      totals.push_back(codec::Writer::write(holding.totals.get(id)));
    line.push_back(std::move(totals));
  }
  return line.dump() + '\n';
}

std::optional<OwnerAccount> parse_receipt(std::string_view line) {
  ReceiptReader reader;
  if (!Json::sax_parse(line, &reader) || !reader.is_whole()) return std::nullopt;
  return std::move(reader.account);
}

}  // namespace gputally::store

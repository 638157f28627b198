#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

#include "analysis/open_labels.hpp"
#include "trace/sink.hpp"

namespace kerf::python {

// Keeps the records of one input as tables of numbers. Programs rely on the columns' names.
class Columns final : public trace::Sink {
 public:
  // A word is its place in `texts` plus one, or 0. An absent time or length is NumPy's NaT.
  enum class Kind : std::uint8_t { number, word, moment, length };

  struct Column {
    const char* name;
    Kind kind;
    std::vector<std::int64_t> values{};
  };

  struct Table {
    const char* name;
    std::vector<Column> columns;
  };

  Columns();
  // Has times count from the earliest.
  void finish();

  void enter(std::uint64_t pid) override { pid_ = pid; }
  void on(const trace::Device& record) override;
  void on(const trace::Queue& record) override;
  void on(const trace::Kernel& record) override;
  void on(const trace::Scope& record) override;
  void on(const trace::Dispatch& record) override;
  void on(const trace::Copy& record) override;
  void on(const trace::Wait& record) override;
  void on(const trace::Communication& record) override;
  void on(const trace::Label& record) override;
  void on(const trace::Step& record) override;
  void on(const trace::Span& record) override;
  using Sink::on;

  std::vector<Table> tables;
  std::vector<std::string> texts;

 private:
  enum Which : std::uint8_t { dispatches, copies, waits, labels, steps, probe_scopes };

  struct Place {
    std::int64_t device_name = 0;
    std::int64_t device = 0;
    std::int64_t rank = -1;
  };

  std::int64_t text(std::string_view text);
  std::int64_t text(trace::Loss loss);
  void add(Which table, const auto&... values);
  void add_work(Which table, const auto& record, trace::QueueId queue, trace::ThreadId thread,
                std::uint32_t one_in, const auto&... first);

  std::uint64_t pid_ = 0;
  std::unordered_map<std::string, std::int64_t> text_numbers_;
  std::vector<trace::Device> hardware_;
  // By id.
  std::vector<Place> devices_;
  std::vector<Place> queues_;
  std::vector<std::int64_t> kernels_;
  std::vector<std::int64_t> scopes_;
  analysis::OpenLabels open_;
};

}  // namespace kerf::python

#pragma once

#include "kerf/transfer.hpp"
#include "runtime/chunks/mirror.hpp"
#include "runtime/chunks/tiles.hpp"
#include "runtime/chunks/tuner.hpp"
#include "runtime/job/job_state.hpp"

namespace kerf::detail {

// All of it needs the job's turn, but for the statistics.
class TransferState {
 public:
  using Kind = Transfer::Kind;

  // Throws Error unless the order makes sense.
  TransferState(const Transfer::Order& its_order, std::shared_ptr<JobState> its_job,
                const TransferOptions& its_options);

  // The kernel makes the data, and does not use it.
  bool is_made() const { return order.kind == Kind::reduce_scatter || order.kind == Kind::send; }

  const Transfer::Order order;
  const std::shared_ptr<JobState> job;
  const TransferOptions options;
  // The data's equal parts, each of which has a route or is this rank's own.
  std::size_t parts = 1;
  std::size_t own_part = 0;
  std::size_t part_bytes = 0;

  Mirror data;
  Mirror sum;
  // Other ranks' shares of the sum.
  std::vector<std::vector<std::byte>> terms;
  // For the mirrors' copies.
  std::optional<Stream> side;
  TileFlags flags;

  Tuner tuner;
  // What the tuner's times are of.
  std::pair<std::string, std::uint64_t> tuned_for;
  // Of the latest run, which the other ranks learn in the next; 0 if it is not for the tuner.
  double seconds = 0;
  std::mutex statistics_mutex;
  TransferStatistics statistics;
};

}  // namespace kerf::detail

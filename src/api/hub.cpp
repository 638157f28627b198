#include "api/hub.hpp"

#include <fmt/core.h>
#include <pthread.h>

#include <algorithm>
#include <thread>

#include "probe/environment.hpp"
#include "probe/recorder.hpp"
#include "render/units.hpp"
#include "render/work_tables.hpp"

namespace kerf::api {
namespace {

using namespace std::chrono_literals;
using probe::OpTable;
using probe::OpTally;
using probe::Recorder;
using trace::Loss;

constexpr std::size_t rows_logged = 30;
constexpr std::size_t fullest_inbox = 16384;

constinit std::array<std::atomic<trace::ThreadId>, 65536> threads{};

std::uint32_t every_by_default() {
  const char* name = "KERF_EVERY";
  const std::string text = probe::setting(name);
  if (!text.empty() && text.size() < 10 &&
      text.find_first_not_of("0123456789") == std::string::npos) {
    return static_cast<std::uint32_t>(probe::number_setting(name));
  }
  if (!text.empty()) probe::say("KERF_EVERY is not a number of steps, so it is taken as 100");
  return 100;
}

std::string describe(const probe::Keys& keys, const std::string& title, std::uint32_t steps,
                     const OpTable& table, const std::vector<OpTally>& leaving_out) {
  analysis::StepKind kind{.name = "step", .steps = std::max(steps, 1U)};
  for (std::uint32_t key = 1; key < table.all.size(); ++key) {
    const OpTally tally =
        table.all[key] - (key < leaving_out.size() ? leaving_out[key] : OpTally{});
    if (tally.calls == 0) continue;
    analysis::StepRow& row =
        kind.rows.emplace_back(analysis::StepRow{{}, keys[key].name, tally.calls});
    if (keys[key].bytes > 0) row.bytes = static_cast<double>(keys[key].bytes);
    if (keys[key].flops > 0) row.flops = static_cast<double>(keys[key].flops);
    if (tally.calls == tally.lost) continue;
    row.time = stats::Estimate{tally.total};
    row.mean = (*row.time / (tally.calls - tally.lost)).value;
  }
  analysis::sort_by_time(kind.rows);
  render::Table rows = render::step_table(kind, rows_logged);
  if (steps == 0) rows.heading.name = "In all";
  render::Paragraph losses;
  for (const auto& [cause, count] : table.losses) {
    losses.push_back(fmt::format("Lost so far: {} {} ({}).", render::format_count(count),
                                 name_of(cause), explain(cause)));
  }
  render::Document document{render::Paragraph{title}, std::move(rows)};
  if (!losses.empty()) document.emplace_back(std::move(losses));
  return render::to_text(document);
}

}  // namespace

Hub& Hub::get() {
  static Hub* const hub = new Hub;
  return *hub;
}

Hub::Hub() {
  // The recorder's handlers collect, and so must run before these take the locks.
  pthread_atfork([] { get().lock_for_fork(); }, [] { get().unlock_after_fork(); },
                 [] {
                   Hub& hub = get();
                   // The parent reports these, and the child must not touch its drivers' objects.
                   new auto(std::move(hub.supplies_));
                   hub.supplies_.clear();
                   for (Inbox& inbox : hub.inboxes_) inbox.outcomes.clear();
                   hub.logged_ = hub.table_ = OpTable(++moment);
                   new (&hub.outcomes_) probe::Outcomes;
                   new (&hub.log_mutex_) std::recursive_mutex;
                   hub.unlock_after_fork();
                 });
  capturing = Recorder::get().active();
}

std::uint16_t Hub::thread_number() {
  static std::atomic<std::uint16_t> last = 0;
  static constinit thread_local std::uint16_t number = 0;
  const trace::ThreadId thread = probe::this_thread();
  if (threads[number] != thread) threads[number = ++last] = thread;
  return number;
}

void Hub::lock_for_fork() {
  mutex_.lock();
  for (Inbox& inbox : inboxes_) inbox.mutex.lock();
}

void Hub::unlock_after_fork() {
  for (Inbox& inbox : inboxes_) inbox.mutex.unlock();
  mutex_.unlock();
}

void Hub::enable(bool on) {
  __atomic_store_n(&kerf_probe_on, on ? 1 : 0, __ATOMIC_RELEASE);
  if (!on) return;
  {
    const std::lock_guard lock(log_mutex_);
    if (!std::exchange(every_was_set_, true)) every_ = every_by_default();
  }
  std::unique_lock lock(mutex_);
  if (supplies_.empty()) return;
  lock.unlock();
  start();
}

void Hub::start() {
  const unsigned generation = Recorder::generation() + 1;
  if (kerf_probe_enabled() == 0 ||
      started_generation_.load(std::memory_order_relaxed) == generation ||
      started_generation_.exchange(generation) == generation) {
    return;
  }
  Recorder::get().attach(std::shared_ptr<Hub>(this, [](Hub* /*kept*/) {}));
}

void Hub::reset() {
  const std::lock_guard lock(mutex_);
  logged_ = table_ = OpTable(++moment);
}

void Hub::step(const char* name) {
  ++moment;
  if (!capturing) return;
  // At once, so that a reader meets it before the work that kerf's other libraries record.
  probe::Journal& journal = Recorder::get().journal();
  probe::guard([&] {
    const probe::Stopwatch own_cost(1);
    journal.add(trace::Step{probe::this_thread(), probe::now(), name == nullptr ? "" : name});
    journal.flush({});
  });
  start();
}

void Hub::adopt(std::shared_ptr<probe::Supply> supply) {
  {
    const std::lock_guard lock(mutex_);
    // With the probe off, nothing else would let go of those that have closed.
    if (started_generation_ == 0 && kerf_probe_enabled() == 0) {
      probe::Outcomes none;
      std::erase_if(supplies_, [&](const auto& old) {
        return old->collect(none, false) == probe::Supply::State::closed;
      });
    }
    supplies_.push_back(std::move(supply));
  }
  start();
}

[[gnu::flatten]] void Hub::record(const probe::Outcome& outcome) {
  start();
  Inbox& inbox = inboxes_[static_cast<std::size_t>(probe::this_thread()) % inboxes_.size()];
  std::unique_lock lock(inbox.mutex);
  inbox.outcomes.push_back(outcome);
  if (inbox.outcomes.size() % fullest_inbox != 0) return;
  lock.unlock();
  refresh();
}

void Hub::refresh() { Recorder::get().collector().collect(); }

OpTable Hub::table() {
  refresh();
  const std::lock_guard lock(mutex_);
  return table_;
}

void Hub::set_log(kerf_log callback, void* user, std::uint32_t every) {
  const std::lock_guard lock(log_mutex_);
  log_ = callback;
  log_user_ = user;
  every_ = every;
  every_was_set_ = true;
}

void Hub::log(const std::string& text) {
  const std::lock_guard lock(log_mutex_);
  if (log_ == nullptr) return probe::say(text);
  log_(("kerf: " + text + "\n").c_str(), log_user_);
}

void Hub::log_once(const std::string& text) {
  const std::lock_guard lock(log_mutex_);
  if (std::find(said_.begin(), said_.end(), text) != said_.end()) return;
  said_.push_back(text);
  log(text);
}

Hub::State Hub::collect(probe::Journal& journal) {
  gather(journal, false);
  return State::open;
}

// Says whether work is still in flight.
bool Hub::gather(probe::Journal& journal, bool all) {
  std::unique_lock lock(mutex_);
  const std::vector<std::shared_ptr<probe::Supply>> supplies = supplies_;
  lock.unlock();
  outcomes_.clear();
  bool busy = false;
  for (const auto& supply : supplies) {
    const probe::Supply::State state = supply->collect(outcomes_, all);
    busy = busy || state == probe::Supply::State::busy;
    if (state != probe::Supply::State::closed) continue;
    const std::lock_guard again(mutex_);
    std::erase(supplies_, supply);
  }
  for (Inbox& inbox : inboxes_) {
    probe::Outcomes arrived;
    {
      const std::lock_guard inbox_lock(inbox.mutex);
      arrived.swap(inbox.outcomes);
    }
    if (!arrived.empty()) probe::hand_over(arrived, outcomes_);
  }
  if (outcomes_.empty()) return busy;
  if (journal.active()) probe::guard([&] { write(journal); });
  tally();
  return busy;
}

void Hub::write(probe::Journal& journal) {
  probe::Journal::Batch batch(journal);
  while (keys_written_ < keys.size()) batch.add(keys[++keys_written_]);
  for (const auto& [ticket, length] : outcomes_) {
    if (ticket.key == 0) {
      batch.add(trace::Lost{length.loss, 1});
    } else {
      batch.add(trace::Span{trace::ScopeId{ticket.key}, threads[ticket.thread_number], ticket.time,
                            length.loss, length.time});
    }
  }
}

void Hub::tally() {
  std::vector<std::span<const probe::Outcome>> runs;
  for (auto first = outcomes_.begin(); first != outcomes_.end();) {
    const std::uint32_t at = first->ticket.moment;
    const auto last = std::find_if(first, outcomes_.end(),
                                   [at](const auto& next) { return next.ticket.moment != at; });
    runs.emplace_back(std::exchange(first, last), last);
  }
  std::vector<std::string> tables;
  std::unique_lock lock(mutex_);
  const auto step_of = [this](const auto& run) { return table_.step_of(run.front().ticket); };
  std::stable_sort(runs.begin(), runs.end(),
                   [&](const auto& a, const auto& b) { return step_of(a) < step_of(b); });
  for (const auto& run : runs) {
    // A later step's first result shows that those before it are whole.
    const std::uint32_t every = every_;
    const std::uint32_t steps = table_.steps - logged_.steps;
    if (every > 0 && steps >= every && step_of(run) > static_cast<std::int32_t>(table_.steps)) {
      const std::string title =
          fmt::format("steps {} to {}", render::format_count(logged_.steps + 1),
                      render::format_count(table_.steps));
      tables.push_back(describe(keys, title, steps, table_,
                                logged_.steps == 0 ? table_.before_steps : logged_.all));
      logged_ = table_;
    }
    table_.add(run, keys.size());
  }
  const std::map<Loss, std::uint64_t> losses = table_.losses;
  lock.unlock();
  for (const std::string& text : tables) log(text);
  for (const auto& [cause, count] : losses) {
    log_once(fmt::format("some scopes have no time: {}.", explain(cause)));
  }
}

void Hub::drain(probe::Journal& journal, trace::Time deadline) {
  while (gather(journal, false) && probe::now() < deadline) std::this_thread::sleep_for(1ms);
  gather(journal, true);
  std::unique_lock lock(mutex_);
  if (every_ == 0 || table_.all.empty()) return;
  const std::uint32_t steps = table_.steps;
  const std::string text = describe(
      keys,
      steps == 0 ? "at exit" : "at exit, over " + render::format_count(steps, "step", "steps"),
      steps, table_, steps == 0 ? std::vector<OpTally>() : table_.before_steps);
  lock.unlock();
  log(text);
}

}  // namespace kerf::api

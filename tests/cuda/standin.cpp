// Plays NVIDIA's driver and the half of CUPTI that needs one, as their headers describe them. It
// fills kerf's buffers with the newest structs of the headers that it is built with. Stepping
// through them, and the names of the calls, are left to the real libcupti.
#include <cupti_activity.h>
#include <cupti_version.h>
#include <dlfcn.h>
#include <nvtx3/nvToolsExt.h>

#include <algorithm>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <deque>
#include <map>
#include <mutex>
#include <set>
#include <string>
#include <thread>
#include <utility>

#include "records.hpp"

namespace {

struct Buffer {
  std::uint8_t* bytes = nullptr;
  std::size_t size = 0;
  std::size_t used = 0;
};

struct State {
  std::mutex mutex;
  CUpti_CallbackFunc callback = nullptr;
  void* subscriber = nullptr;
  std::map<std::string, CUpti_CallbackId> traced;
  std::set<CUpti_ActivityKind> kinds;
  CUpti_BuffersCallbackRequestFunc request = nullptr;
  CUpti_BuffersCallbackCompleteFunc complete = nullptr;
  std::deque<Buffer> buffers;
  std::set<std::string> names;
  std::size_t dropped = 0;
  std::uint32_t last_call = 0;
  bool busy = false;
};
State& state = *new State;

void* real_cupti() {
#ifdef __SANITIZE_ADDRESS__
  constexpr int own_symbols_first = 0;  // ASan refuses it.
#else
  constexpr int own_symbols_first = RTLD_DEEPBIND;
#endif
  static void* const library = ::dlopen(REAL_CUPTI, RTLD_LAZY | own_symbols_first);
  return library;
}

#define REAL(name) reinterpret_cast<decltype(&name)>(::dlsym(real_cupti(), #name))

int setting(const char* name, int otherwise) {
  const char* value = std::getenv(name);
  // NOLINTNEXTLINE(bugprone-unchecked-string-to-number-conversion): the test sets it
  return value == nullptr ? otherwise : std::atoi(value);
}

std::uint64_t wall_clock() {
  const std::chrono::nanoseconds now = std::chrono::system_clock::now().time_since_epoch();
  return static_cast<std::uint64_t>(now.count());
}

template <class Record>
void emit(const Record& record) {
  const std::lock_guard lock(state.mutex);
  if (!state.kinds.contains(record.kind)) return;
  if (state.buffers.empty() ||
      state.buffers.back().used + sizeof record > state.buffers.back().size) {
    Buffer buffer;
    std::size_t record_limit = 0;
    state.request(&buffer.bytes, &buffer.size, &record_limit);
    if (buffer.bytes == nullptr) {
      ++state.dropped;
      return;
    }
    if (reinterpret_cast<std::uintptr_t>(buffer.bytes) % 8 != 0 ||
        std::any_of(buffer.bytes, buffer.bytes + buffer.size, [](int byte) { return byte != 0; })) {
      std::fputs("stand-in: a buffer must be aligned and zeroed\n", stderr);
      std::abort();
    }
    state.buffers.push_back(buffer);
  }
  Buffer& buffer = state.buffers.back();
  std::memcpy(buffer.bytes + std::exchange(buffer.used, buffer.used + sizeof record), &record,
              sizeof record);
}

template <class Record>
Record work(CUpti_ActivityKind kind, std::uint32_t call, std::uint64_t start, std::uint64_t end) {
  Record record{};
  record.kind = kind;
  record.correlationId = call;
  record.start = start;
  record.end = end;
  record.contextId = 1;
  record.streamId = 7;
  return record;
}

}  // namespace

#pragma GCC visibility push(default)
extern "C" {

// What the tests' programs do.

// Returns the correlation id.
std::uint32_t play_call(const char* name, int microseconds, CUresult result) {
  std::uint64_t kept = 0;
  CUpti_CallbackData data{};
  data.functionName = name;
  data.correlationData = &kept;
  {
    const std::lock_guard lock(state.mutex);
    data.correlationId = ++state.last_call;
  }
  const auto traced = state.traced.find(name);
  const auto tell = [&](CUpti_ApiCallbackSite site) {
    data.callbackSite = site;
    if (traced == state.traced.end()) return;
    state.callback(state.subscriber, CUPTI_CB_DOMAIN_DRIVER_API, traced->second, &data);
  };
  tell(CUPTI_API_ENTER);
  if (microseconds > 0) std::this_thread::sleep_for(std::chrono::microseconds(microseconds));
  data.functionReturnValue = &result;
  tell(CUPTI_API_EXIT);
  return data.correlationId;
}

void play_kernel(std::uint32_t call, std::uint64_t start, std::uint64_t end, const char* name,
                 std::uint32_t device, std::uint32_t stream) {
  const bool concurrent = state.kinds.contains(CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL);
  auto kernel =
      work<Kernel>(concurrent ? CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL : CUPTI_ACTIVITY_KIND_KERNEL,
                   call, start, end);
  {
    const std::lock_guard lock(state.mutex);
    kernel.name = state.names.insert(name).first->c_str();
  }
  kernel.graphId = std::string_view(name).starts_with("node_") ? 1 : 0;
  kernel.deviceId = device;
  kernel.streamId = stream;
  kernel.gridX = 40;
  kernel.gridY = 3;
  kernel.gridZ = 2;
  kernel.blockX = 128;
  kernel.blockY = 4;
  kernel.blockZ = 1;
  kernel.registersPerThread = 56;
  kernel.staticSharedMemory = 1024;
  kernel.dynamicSharedMemory = 512;
  emit(kernel);
}

// A fill has no `from`, and a copy between devices has neither.
void play_copy(std::uint32_t call, std::uint64_t start, std::uint64_t end, std::uint8_t from,
               std::uint8_t to, std::uint32_t bytes) {
  const auto copy = [&](auto record) {
    record.srcKind = from;
    record.dstKind = to;
    record.bytes = bytes;
    emit(record);
  };
  if (from != 0) return copy(work<Copy>(CUPTI_ACTIVITY_KIND_MEMCPY, call, start, end));
  if (to == 0) {
    from = to = CUPTI_ACTIVITY_MEMORY_KIND_DEVICE;
    return copy(work<PeerCopy>(CUPTI_ACTIVITY_KIND_MEMCPY2, call, start, end));
  }
  auto fill = work<Fill>(CUPTI_ACTIVITY_KIND_MEMSET, call, start, end);
  fill.memoryKind = to;
  fill.bytes = bytes;
  emit(fill);
}

void play_memory(std::uint32_t call, CUpti_ActivityMemoryOperationType operation,
                 CUpti_ActivityMemoryKind kind, std::uint32_t address, std::uint32_t bytes) {
  Memory memory{};
  memory.kind = CUPTI_ACTIVITY_KIND_MEMORY2;
  memory.memoryOperationType = operation;
  memory.memoryKind = kind;
  memory.correlationId = call;
  memory.address = address;
  memory.bytes = bytes;
  memory.timestamp = wall_clock();
  emit(memory);
}

// While the device is busy, only a forced flush returns buffers.
void play_busy(bool busy) {
  const std::lock_guard lock(state.mutex);
  state.busy = busy;
}

void play_print_traced() {
  for (const auto& [name, id] : state.traced) std::printf("%s\n", name.c_str());
  std::printf("concurrent %zu\n", state.kinds.count(CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL));
}

// Through NVIDIA's own NVTX headers, with a launch wherever `launch` is called.
void play_ranges(void (*launch)()) {
  std::printf("push %d\n", nvtxRangePushA("layer"));
  launch();
  nvtxRangePushW(L"größe 矩阵");
  launch();
  std::printf("pop %d\n", nvtxRangePop());
  nvtxDomainHandle_t domain = nvtxDomainCreateA("library");
  nvtxEventAttributes_t event{};
  event.version = NVTX_VERSION;
  event.size = NVTX_EVENT_ATTRIB_STRUCT_SIZE;
  event.messageType = NVTX_MESSAGE_TYPE_REGISTERED;
  event.message.registered = nvtxDomainRegisterStringA(domain, "reduce");
  nvtxDomainRangePushEx(domain, &event);
  nvtxRangePop();
  launch();
  nvtxDomainRangePop(domain);
  nvtxRangePop();
  const nvtxRangeId_t range = nvtxRangeStartA("request");
  launch();
  std::thread([range] { nvtxRangeEnd(range); }).join();
  nvtxMarkA("done");
}

// NOLINTBEGIN(readability-identifier-naming): NVIDIA's names

// The driver.

CUresult cuInit(unsigned /*flags*/) {
  const char* path = std::getenv("CUDA_INJECTION64_PATH");
  if (path == nullptr) return CUDA_SUCCESS;
  void* entry = ::dlsym(::dlopen(path, RTLD_NOW), "InitializeInjection");
  return entry != nullptr && reinterpret_cast<int (*)()>(entry)() == 1 ? CUDA_SUCCESS
                                                                       : CUDA_ERROR_UNKNOWN;
}

CUresult cuDriverGetVersion(int* version) {
  *version = setting("DRIVER_VERSION", 13000);
  return CUDA_SUCCESS;
}

CUresult cuDeviceGetCount(int* count) {
  *count = 1;
  return CUDA_SUCCESS;
}

CUresult cuDeviceGet(CUdevice* device, int ordinal) {
  *device = ordinal;
  return ordinal < 2 ? CUDA_SUCCESS : CUDA_ERROR_INVALID_DEVICE;
}

CUresult cuDeviceGetName(char* name, int room, CUdevice /*device*/) {
  std::snprintf(name, static_cast<std::size_t>(room), "Stand-in GPU");
  return CUDA_SUCCESS;
}

CUresult cuDeviceGetUuid_v2(CUuuid* uuid, CUdevice device) {
  *uuid = {{static_cast<char>(device)}};
  return CUDA_SUCCESS;
}

CUresult cuDeviceTotalMem_v2(std::size_t* bytes, CUdevice /*device*/) {
  *bytes = std::size_t{8} << 30;
  return CUDA_SUCCESS;
}

CUresult cuDeviceGetAttribute(int* value, CUdevice_attribute which, CUdevice /*device*/) {
  *value = which == CU_DEVICE_ATTRIBUTE_INTEGRATED ? 0 : 32;
  return CUDA_SUCCESS;
}

CUresult cuDevicePrimaryCtxRetain(CUcontext* /*context*/, CUdevice /*device*/) {
  return CUDA_SUCCESS;
}
CUresult cuCtxSetCurrent(CUcontext /*context*/) { return CUDA_SUCCESS; }
CUresult cuMemAlloc_v2(CUdeviceptr* /*memory*/, std::size_t /*bytes*/) { return CUDA_SUCCESS; }
CUresult cuStreamSynchronize(CUstream /*stream*/) { return CUDA_SUCCESS; }

CUresult cuMemsetD8_v2(CUdeviceptr /*memory*/, unsigned char /*value*/, std::size_t bytes) {
  const std::uint32_t call = play_call("cuMemsetD8_v2", 10, CUDA_SUCCESS);
  play_copy(call, wall_clock() - 1000, wall_clock(), 0, CUPTI_ACTIVITY_MEMORY_KIND_DEVICE,
            static_cast<std::uint32_t>(bytes));
  return CUDA_SUCCESS;
}

// CUPTI.

CUptiResult cuptiGetVersion(std::uint32_t* version) {
  *version = static_cast<std::uint32_t>(setting("CUPTI_VERSION", CUPTI_API_VERSION));
  return CUPTI_SUCCESS;
}

CUptiResult cuptiGetTimestamp(std::uint64_t* time) {
  *time = wall_clock();
  return CUPTI_SUCCESS;
}

CUptiResult cuptiGetResultString(CUptiResult result, const char** text) {
  return REAL(cuptiGetResultString)(result, text);
}

CUptiResult cuptiGetCallbackName(CUpti_CallbackDomain domain, std::uint32_t id, const char** name) {
  return REAL(cuptiGetCallbackName)(domain, id, name);
}

CUptiResult cuptiActivityGetNextRecord(std::uint8_t* bytes, std::size_t size,
                                       CUpti_Activity** record) {
#if CUPTI_API_VERSION < 130200
  return REAL(cuptiActivityGetNextRecord)(bytes, size, record);
#else
  // From 13.2 on, the real one does nothing without a driver.
  const std::map<int, std::size_t> sizes{{CUPTI_ACTIVITY_KIND_MEMCPY, sizeof(Copy)},
                                         {CUPTI_ACTIVITY_KIND_MEMCPY2, sizeof(PeerCopy)},
                                         {CUPTI_ACTIVITY_KIND_MEMSET, sizeof(Fill)},
                                         {CUPTI_ACTIVITY_KIND_MEMORY2, sizeof(Memory)},
                                         {CUPTI_ACTIVITY_KIND_KERNEL, sizeof(Kernel)},
                                         {CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL, sizeof(Kernel)}};
  std::uint8_t* next = *record == nullptr
                           ? bytes
                           : reinterpret_cast<std::uint8_t*>(*record) + sizes.at((*record)->kind);
  *record = reinterpret_cast<CUpti_Activity*>(next);
  return next < bytes + size ? CUPTI_SUCCESS : CUPTI_ERROR_MAX_LIMIT_REACHED;
#endif
}

CUptiResult cuptiSubscribe(CUpti_SubscriberHandle* /*handle*/, CUpti_CallbackFunc callback,
                           void* data) {
  const auto result = static_cast<CUptiResult>(setting("SUBSCRIBE_ERROR", CUPTI_SUCCESS));
  if (result != CUPTI_SUCCESS) return result;
  state.callback = callback;
  state.subscriber = data;
  return result;
}

CUptiResult cuptiEnableCallback(std::uint32_t /*enable*/, CUpti_SubscriberHandle /*handle*/,
                                CUpti_CallbackDomain domain, CUpti_CallbackId id) {
  const char* name = nullptr;
  const CUptiResult result = cuptiGetCallbackName(domain, id, &name);
  if (result == CUPTI_SUCCESS) state.traced[name] = id;
  return result;
}

CUptiResult cuptiActivitySetAttribute(CUpti_ActivityAttribute /*which*/, std::size_t* /*size*/,
                                      void* /*value*/) {
  return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityRegisterCallbacks(CUpti_BuffersCallbackRequestFunc request,
                                           CUpti_BuffersCallbackCompleteFunc complete) {
  state.request = request;
  state.complete = complete;
  return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityEnable(CUpti_ActivityKind kind) {
  if (setting("REFUSE_KIND", 0) == kind) return CUPTI_ERROR_NOT_COMPATIBLE;
  state.kinds.insert(kind);
  return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityFlushAll(std::uint32_t flags) {
  const std::lock_guard lock(state.mutex);
  if (state.busy && flags != CUPTI_ACTIVITY_FLAG_FLUSH_FORCED) return CUPTI_SUCCESS;
  for (const Buffer& buffer : std::exchange(state.buffers, {})) {
    state.complete(nullptr, 0, buffer.bytes, buffer.size, buffer.used);
  }
  return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityGetNumDroppedRecords(CUcontext /*context*/, std::uint32_t /*stream*/,
                                              std::size_t* dropped) {
  const std::lock_guard lock(state.mutex);
  *dropped = std::exchange(state.dropped, 0);
  return CUPTI_SUCCESS;
}

// NOLINTEND(readability-identifier-naming)
}
#pragma GCC visibility pop

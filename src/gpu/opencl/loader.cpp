#include <dlfcn.h>

#include "gpu/opencl/api.hpp"
#include "gpu/self_check.hpp"
#include "trace/error.hpp"

namespace kerf::opencl {
namespace {

Api load() {
  void* library = open_loader("OpenCL");
  if (library == nullptr) {
    throw Error(
        "its loader was not found. Install ocl-icd-libopencl1 (Homebrew: opencl-icd-loader) and a "
        "driver.");
  }
  Api api{};
#define KERF_LOAD(name) api.name = reinterpret_cast<decltype(api.name)>(::dlsym(library, #name))
  KERF_LOAD(clGetPlatformIDs);
  KERF_LOAD(clGetPlatformInfo);
  KERF_LOAD(clGetDeviceIDs);
  KERF_LOAD(clGetDeviceInfo);
  KERF_LOAD(clCreateContext);
  KERF_LOAD(clCreateCommandQueue);
  KERF_LOAD(clCreateBuffer);
  KERF_LOAD(clEnqueueWriteBuffer);
  KERF_LOAD(clFinish);
  KERF_LOAD(clReleaseMemObject);
  KERF_LOAD(clReleaseCommandQueue);
  KERF_LOAD(clReleaseContext);
  KERF_LOAD(clGetCommandQueueInfo);
  KERF_LOAD(clEnqueueMarkerWithWaitList);
  KERF_LOAD(clGetEventInfo);
  KERF_LOAD(clGetEventProfilingInfo);
  KERF_LOAD(clRetainEvent);
  KERF_LOAD(clReleaseEvent);
#undef KERF_LOAD
  return api;
}

}  // namespace

const Api& loader() {
  static const Api api = load();
  return api;
}

}  // namespace kerf::opencl

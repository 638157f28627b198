#include "gpu/self_check.hpp"

#include "gpu/opencl/facts.hpp"
#include "trace/error.hpp"

namespace kerf::opencl {
namespace {

// A step that fails makes those after it fail harmlessly, and the check finds no time.
void exercise(const Api& api, cl_device_id device) {
  const std::vector<char> bytes(std::size_t{4} << 20, 1);
  cl_context context = api.clCreateContext(nullptr, 1, &device, nullptr, nullptr, nullptr);
  cl_command_queue queue = api.clCreateCommandQueue(context, device, 0, nullptr);
  cl_mem buffer = api.clCreateBuffer(context, CL_MEM_READ_WRITE, bytes.size(), nullptr, nullptr);
  api.clEnqueueWriteBuffer(queue, buffer, CL_TRUE, 0, bytes.size(), bytes.data(), 0, nullptr,
                           nullptr);
  api.clFinish(queue);
  api.clReleaseMemObject(buffer);
  api.clReleaseCommandQueue(queue);
  api.clReleaseContext(context);
}

}  // namespace

void self_check(const FoundDevice& found) {
  const Api& api = loader();
  cl_uint count = 0;
  api.clGetPlatformIDs(0, nullptr, &count);
  std::vector<cl_platform_id> platforms(count);
  if (count > 0) api.clGetPlatformIDs(count, platforms.data(), nullptr);
  bool any = false;
  for (cl_platform_id platform : platforms) {
    for (cl_device_id device : devices_of(api, platform)) {
      any = true;
      found(describe(api, device));
      exercise(api, device);
    }
  }
  if (!any) {
    throw Error(
        "no device was found. Install your GPU's OpenCL driver, or pocl-opencl-icd to run on the "
        "CPU.");
  }
}

}  // namespace kerf::opencl

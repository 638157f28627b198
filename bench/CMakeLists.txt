find_package(OpenCL REQUIRED)

add_executable(dispatches main.cpp opencl.cpp vulkan.cpp)
target_include_directories(dispatches PRIVATE ../tests)
target_link_libraries(dispatches PRIVATE kerf_base example_gpu probe OpenCL::OpenCL)
kerf_add_shader(dispatches tiny tiny.comp)

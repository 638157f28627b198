find_package(CLI11 REQUIRED)
find_package(fmt REQUIRED)
find_package(nlohmann_json REQUIRED)
kerf_find_headers(protozero protozero/varint.hpp)
kerf_find_headers(xxhash xxhash.h)
kerf_find_headers(vulkan_headers vulkan/vk_layer.h)
kerf_find_headers(spirv_headers spirv/unified1/spirv.hpp)
kerf_find_headers(opencl_headers CL/cl_layer.h)

add_library(kerf_base INTERFACE)
target_include_directories(kerf_base INTERFACE . ../include)
target_link_libraries(kerf_base INTERFACE protozero fmt::fmt-header-only)

add_library(kerf_stats STATIC stats/coverage.cpp stats/distribution.cpp stats/estimate.cpp)
target_link_libraries(kerf_stats PUBLIC kerf_base)

add_library(kerf_trace STATIC trace/chunks.cpp trace/encoder.cpp trace/hash.cpp trace/labels.cpp
                              trace/reader.cpp trace/records.cpp trace/writer.cpp)
target_link_libraries(kerf_trace PUBLIC kerf_base PRIVATE xxhash)

add_library(
  kerf_probe STATIC
  probe/budget.cpp probe/collector.cpp probe/cost.cpp probe/device_clock.cpp
  probe/handle_map.cpp probe/journal.cpp probe/op_table.cpp probe/platform.cpp probe/recorder.cpp)
target_link_libraries(kerf_probe PUBLIC kerf_trace Threads::Threads)

add_library(kerf_ggml STATIC ggml/adapter.cpp ggml/describe.cpp ggml/imports.cpp)
target_link_libraries(kerf_ggml PUBLIC kerf_probe ${CMAKE_DL_LIBS})

add_subdirectory(gpu/cuda)
add_subdirectory(gpu/metal)
add_subdirectory(gpu/opencl)
add_subdirectory(gpu/vulkan)

add_library(
  kerf_analysis STATIC
  analysis/call_sink.cpp analysis/demangle.cpp analysis/repeats.cpp analysis/rows.cpp
  analysis/step_finder.cpp analysis/step_kinds.cpp analysis/summarizer.cpp analysis/summary.cpp)
target_link_libraries(kerf_analysis PUBLIC kerf_stats kerf_trace)

add_library(
  kerf_render STATIC
  render/data.cpp render/document.cpp render/markdown.cpp render/names.cpp render/strings.cpp
  render/text.cpp render/units.cpp render/work_tables.cpp)
target_link_libraries(kerf_render PUBLIC kerf_analysis PRIVATE nlohmann_json::nlohmann_json)

kerf_add_sealed(probe api/exports.txt api/hub.cpp api/probe.cpp)
target_include_directories(probe PUBLIC ../include)
target_link_libraries(probe PRIVATE kerf_render kerf_cuda_core kerf_opencl_core kerf_vulkan_core)
if(TARGET kerf_metal_core)
  target_link_libraries(probe PRIVATE kerf_metal_core)
  target_compile_definitions(probe PRIVATE KERF_HAS_METAL)
endif()
set_target_properties(probe PROPERTIES OUTPUT_NAME kerf_probe SOVERSION 1
                                       LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
install(TARGETS probe DESTINATION lib)
install(DIRECTORY ../include/kerf DESTINATION include)

add_executable(kerf cli/capture_slot.cpp cli/child.cpp cli/doctor.cpp cli/injection.cpp cli/live.cpp
                    cli/main.cpp cli/output.cpp cli/report.cpp cli/run.cpp cli/signature.cpp)
target_compile_definitions(kerf PRIVATE KERF_VERSION="${PROJECT_VERSION}"
                                        KERF_LIBRARY_SUFFIX="${CMAKE_SHARED_LIBRARY_SUFFIX}")
target_link_libraries(kerf PRIVATE kerf_render kerf_cuda_core kerf_metal_check kerf_opencl_core
                                   kerf_vulkan_core CLI11::CLI11)
kerf_link_standalone(kerf)
set_target_properties(kerf PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
foreach(injected kerf_cuda kerf_metal kerf_opencl kerf_vulkan probe)
  if(TARGET ${injected})
    add_dependencies(kerf ${injected})
  endif()
endforeach()
install(TARGETS kerf DESTINATION bin)

# Gives kerf::kerf, which is libkerf, and kerf::probe.
include(CMakeFindDependencyMacro)
find_dependency(Threads)
include(${CMAKE_CURRENT_LIST_DIR}/kerfTargets.cmake)

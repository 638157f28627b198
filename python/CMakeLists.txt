# Built only by pip, through scikit-build-core, which installs into the package's own folder.
find_package(Python 3.10 REQUIRED COMPONENTS Interpreter Development.Module)
find_package(nanobind CONFIG REQUIRED)

nanobind_add_module(_core NOMINSIZE NB_SUPPRESS_WARNINGS src/columns.cpp src/module.cpp src/reading.cpp
                    src/runtime.cpp)
foreach(library nanobind-static nanobind-static-ft)
  if(TARGET ${library})
    target_compile_options(${library} PRIVATE -w)
  endif()
endforeach()
target_compile_definitions(_core PRIVATE KERF_VERSION="${PROJECT_VERSION}")
target_link_libraries(_core PRIVATE kerf_inputs runtime)
kerf_export_only(_core exports.txt)
set_target_properties(_core PROPERTIES INSTALL_RPATH ${own_folder}/lib)
install(TARGETS _core DESTINATION .)

cmake_minimum_required(VERSION 3.25)
project(rewrite VERSION 0.1.0 LANGUAGES CXX)

option(REWRITE_TESTS "Build the tests" ON)
option(REWRITE_WERROR "Treat warnings as errors" OFF)
set(REWRITE_LIBRARY_SOURCES "" CACHE PATH "For scripts/release: link statically, with the libraries in this folder")

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
# Otherwise a library with generated files waits until those below it are built.
set(CMAKE_ADD_CUSTOM_COMMAND_DEPENDS_EXPLICIT_ONLY ON)
if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
endif()
set(CMAKE_CXX_FLAGS_RELEASE "-O2")
find_program(CCACHE ccache)
if(CCACHE AND NOT CMAKE_CXX_COMPILER_LAUNCHER)
  set(CMAKE_CXX_COMPILER_LAUNCHER ${CCACHE})
endif()

# Contraction into fused multiply-adds would make folded constants depend on the machine.
add_compile_options(-Wall -Wextra -Wno-missing-field-initializers -ffp-contract=off)
# GCC 12 warns falsely about std::string and std::variant once they are inlined.
add_compile_options("$<$<CXX_COMPILER_ID:GNU>:-Wno-restrict;-Wno-maybe-uninitialized>")
# Clang warns about a deprecated call inside libstdc++ 12's own std::stable_sort.
add_compile_options("$<$<CXX_COMPILER_ID:Clang>:-Wno-deprecated-declarations>")
# In a unity build, GCC takes the sources for headers, and warns about their private types.
if(CMAKE_UNITY_BUILD)
  add_compile_options("$<$<CXX_COMPILER_ID:GNU>:-Wno-subobject-linkage>")
endif()
if(REWRITE_WERROR)
  add_compile_options(-Werror)
endif()

if(MINGW)
  # GCC assumes that it can align Windows's stack for AVX, which it can't. Threads get as much stack as on Linux.
  add_compile_options(-Wa,-mbig-obj "$<$<CXX_COMPILER_ID:GNU>:-Wa,-muse-unaligned-vector-move>")
  add_link_options(-Wl,--stack,8388608)
endif()

if(REWRITE_LIBRARY_SOURCES)
  include(packaging/static.cmake)
else()
  include(packaging/dependencies.cmake)
endif()

if(WIN32)
  set(other_systems "/(support/os|tests)/(posix|linux)/")
else()
  set(other_systems "/support/os/windows/")
endif()

set(generated ${PROJECT_BINARY_DIR}/generated)
file(MAKE_DIRECTORY ${generated})

# One static library for each folder, holding every source in it.
function(add_layer name)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${name}/*.cpp)
  list(FILTER sources EXCLUDE REGEX ${other_systems})
  add_library(rewrite_${name} STATIC ${sources})
  target_link_libraries(rewrite_${name} ${ARGN} PRIVATE Boost::headers range-v3::range-v3)
endfunction()

function(embed layer function pattern folder)
  file(GLOB_RECURSE files CONFIGURE_DEPENDS ${folder}/${pattern})
  # This changes when a file is removed or renamed, which no time stamp shows.
  file(CONFIGURE OUTPUT ${generated}/${function}.list CONTENT "${files}")
  add_custom_command(
    OUTPUT ${generated}/${function}.cpp
    COMMAND sh ${PROJECT_SOURCE_DIR}/scripts/embed ${generated}/${function}.cpp ${function} ${pattern} ${folder}
    DEPENDS ${files} ${generated}/${function}.list scripts/embed
    VERBATIM)
  target_sources(rewrite_${layer} PRIVATE ${generated}/${function}.cpp)
endfunction()

add_layer(ir PUBLIC PkgConfig::fmt Threads::Threads)
target_include_directories(rewrite_ir PUBLIC ${PROJECT_SOURCE_DIR})
# At -O2 alone, GCC leaves the kernels' loops scalar. None of these changes a result.
file(GLOB kernels CONFIGURE_DEPENDS ir/eval/*.cpp backends/ethos_u/simulator/execute/*.cpp)
set_source_files_properties(${kernels} PROPERTIES COMPILE_OPTIONS "-ftree-vectorize;-fno-math-errno;-fno-trapping-math")
# The macros of <windows.h> must not reach other files.
file(GLOB windows_sources ir/support/os/windows/*.cpp)
set_source_files_properties(${windows_sources} PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
add_layer(patterns PUBLIC rewrite_ir)
embed(patterns shipped_rule_files *.rules patterns/rules)
embed(patterns shipped_recordings *.recorded patterns/rules)
embed(patterns shipped_manual rule-language.md docs)
add_layer(targets PUBLIC rewrite_patterns)
embed(targets shipped_descriptor_files *.target targets/descriptors)
add_layer(passes PUBLIC rewrite_targets)
add_layer(serialize PUBLIC rewrite_targets PRIVATE PkgConfig::flatbuffers PkgConfig::simdjson PkgConfig::zlib
          PkgConfig::deflate)
target_include_directories(rewrite_serialize SYSTEM PRIVATE ${PROTOZERO_HEADERS})
embed(serialize shipped_tflite_schema tflite.fbs serialize/tflite)
add_layer(backends PUBLIC rewrite_passes rewrite_serialize PRIVATE PkgConfig::flatbuffers)
add_layer(driver PUBLIC rewrite_backends)
target_compile_definitions(rewrite_driver PRIVATE REWRITE_VERSION="${PROJECT_VERSION}")

foreach(layer serialize backends)
  file(GLOB_RECURSE schemas CONFIGURE_DEPENDS ${layer}/*.fbs)
  foreach(schema IN LISTS schemas)
    cmake_path(GET schema STEM stem)
    add_custom_command(
      OUTPUT ${generated}/${stem}_generated.h
      COMMAND ${FLATC} --cpp --scoped-enums -o ${generated} ${schema}
      DEPENDS ${schema}
      VERBATIM)
    target_sources(rewrite_${layer} PRIVATE ${generated}/${stem}_generated.h)
  endforeach()
endforeach()
target_include_directories(rewrite_serialize SYSTEM PUBLIC ${generated})

add_layer(cli PUBLIC rewrite_driver Boost::program_options)
add_executable(rewrite cli/main.cc)
target_link_libraries(rewrite PRIVATE rewrite_cli)
include(packaging/install.cmake)

add_executable(mutate_rules EXCLUDE_FROM_ALL bench/mutate_rules.cpp bench/mutate_rules_edits.cpp)
target_link_libraries(mutate_rules PRIVATE rewrite_patterns)

if(REWRITE_TESTS)
  enable_testing()
  file(GLOB_RECURSE test_sources CONFIGURE_DEPENDS tests/*.cpp)
  list(FILTER test_sources EXCLUDE REGEX "/tests/integration/|${other_systems}")
  add_executable(rewrite_tests tests/main.cc ${test_sources})
  target_link_libraries(rewrite_tests PRIVATE rewrite_driver doctest::doctest)
  # Tests spend their time in the libraries, so optimizing them would only slow the build.
  target_compile_options(rewrite_tests PRIVATE -O0)
  # Their headers take most of what remains, so several files share one reading of them.
  set_target_properties(rewrite_tests PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 10)
  set_source_files_properties(tests/main.cc PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
  # scripts/instrument builds and runs this, with Clang.
  add_executable(rewrite_fuzz EXCLUDE_FROM_ALL tests/fuzz/main.cc tests/fuzz/mutator.cc tests/fuzz/readers.cpp)
  target_link_libraries(rewrite_fuzz PRIVATE rewrite_backends -fsanitize=fuzzer)
  add_test(NAME unit COMMAND rewrite_tests WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
endif()

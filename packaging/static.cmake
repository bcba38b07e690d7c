# In place of dependencies.cmake, for a program that needs no shared library. Debian lacks a static fmt and simdjson,
# and has next to nothing for Windows, so this compiles the libraries from Debian's source packages, which
# scripts/release has unpacked in REWRITE_LIBRARY_SOURCES. Our own code sees the same headers as in any other build.

enable_language(C)
find_package(Threads REQUIRED)
find_program(FLATC flatc PATHS /usr/bin NO_DEFAULT_PATH REQUIRED)
add_link_options(-static)

# Usage: static_library(TARGET PACKAGE FILE...), where TARGET is the name that dependencies.cmake gives.
function(static_library target package)
  file(GLOB folder ${REWRITE_LIBRARY_SOURCES}/${package}-*)
  list(TRANSFORM ARGN PREPEND ${folder}/ OUTPUT_VARIABLE patterns)
  file(GLOB sources ${patterns})
  add_library(${package} STATIC ${sources})
  target_include_directories(${package} PRIVATE ${folder} ${folder}/include ${folder}/src)
  set_target_properties(${package} PROPERTIES COMPILE_OPTIONS -w UNITY_BUILD OFF)
  add_library(${target} ALIAS ${package})
endfunction()

static_library(Boost::program_options boost1.74 libs/program_options/src/*.cpp)
static_library(PkgConfig::deflate libdeflate lib/crc32.c lib/*/cpu_features.c)
static_library(PkgConfig::flatbuffers flatbuffers src/idl_gen_text.cpp src/idl_parser.cpp src/reflection.cpp src/util.cpp)
static_library(PkgConfig::fmt fmtlib src/format.cc)
static_library(PkgConfig::simdjson simdjson src/simdjson.cpp)
static_library(PkgConfig::zlib zlib adler32.c crc32.c inffast.c inflate.c inftrees.c zutil.c)
target_compile_definitions(boost1.74 PRIVATE BOOST_BIND_GLOBAL_PLACEHOLDERS)
target_compile_options(simdjson PUBLIC -DSIMDJSON_THREADS_ENABLED=1)

foreach(headers_only Boost::headers doctest::doctest range-v3::range-v3)
  add_library(${headers_only} INTERFACE IMPORTED)
endforeach()
target_compile_definitions(Boost::headers INTERFACE BOOST_ALL_NO_LIB)

# The libraries' headers suit any system, unlike those beside them.
if(CMAKE_CROSSCOMPILING)
  file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/include)
  foreach(name boost concepts doctest flatbuffers fmt libdeflate.h meta protozero range simdjson.h std zconf.h zlib.h)
    file(CREATE_LINK /usr/include/${name} ${PROJECT_BINARY_DIR}/include/${name} SYMBOLIC)
  endforeach()
  include_directories(SYSTEM ${PROJECT_BINARY_DIR}/include)
endif()

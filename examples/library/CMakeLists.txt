# A project of its own, which uses an installed rewrite. Copy this folder to start from it.
cmake_minimum_required(VERSION 3.25)
project(own_rules LANGUAGES CXX)

find_package(rewrite 0.1 REQUIRED)
find_package(doctest REQUIRED)

add_executable(own_rules own_rules.cc)
target_link_libraries(own_rules PRIVATE rewrite::rewrite doctest::doctest)

add_executable(compile_and_run compile_and_run.cc)
target_link_libraries(compile_and_run PRIVATE rewrite::rewrite)

set(MODEL_FOLDER ${PROJECT_SOURCE_DIR}/../keyword_spotting CACHE PATH "Holds model.pt2, calibration.npz and input.npz")

enable_testing()
add_test(NAME compile_and_run COMMAND compile_and_run ${MODEL_FOLDER} TOSA-1.0+INT model.pte)
add_test(NAME own_rules COMMAND own_rules WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})

# What `cmake --install`, CPack and pip install.

if(SKBUILD)
  install(TARGETS rewrite DESTINATION ${SKBUILD_SCRIPTS_DIR})
  return()
endif()

include(GNUInstallDirs)
install(TARGETS rewrite)

add_custom_command(
  OUTPUT ${generated}/completion.bash
  COMMAND rewrite --completion > ${generated}/completion.bash
  DEPENDS rewrite
  VERBATIM)
add_custom_target(completion ALL DEPENDS ${generated}/completion.bash)
install(FILES ${generated}/completion.bash DESTINATION ${CMAKE_INSTALL_DATADIR}/bash-completion/completions RENAME rewrite)

set(library_folders ir patterns targets passes serialize backends driver)
list(TRANSFORM library_folders REPLACE ".+" "$<TARGET_OBJECTS:rewrite_\\0>" OUTPUT_VARIABLE library_objects)
add_library(rewrite_library STATIC ${library_objects})
set_target_properties(rewrite_library PROPERTIES OUTPUT_NAME rewrite LINKER_LANGUAGE CXX)
install(TARGETS rewrite_library)
install(DIRECTORY ${library_folders} DESTINATION ${CMAKE_INSTALL_INCLUDEDIR}/rewrite
        FILES_MATCHING PATTERN *.hpp PATTERN rules EXCLUDE PATTERN descriptors EXCLUDE)

# The templates hold only relative paths, so an installation may be moved.
file(RELATIVE_PATH LIB_TO_INCLUDE ${CMAKE_INSTALL_FULL_LIBDIR} ${CMAKE_INSTALL_FULL_INCLUDEDIR})
foreach(file rewrite.pc rewriteConfig.cmake)
  configure_file(packaging/${file}.in ${generated}/${file} @ONLY)
endforeach()
include(CMakePackageConfigHelpers)
write_basic_package_version_file(${generated}/rewriteConfigVersion.cmake COMPATIBILITY AnyNewerVersion)
install(FILES ${generated}/rewrite.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
install(FILES ${generated}/rewriteConfig.cmake ${generated}/rewriteConfigVersion.cmake
        DESTINATION ${CMAKE_INSTALL_LIBDIR}/cmake/rewrite)

set(CPACK_GENERATOR DEB)
set(CPACK_PACKAGE_CONTACT "The rewrite developers")
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "Compiler from PyTorch exports to edge NPUs")
set(CPACK_PACKAGE_DESCRIPTION "Compiles .pt2, .tflite and .onnx files to ExecuTorch programs for Ethos-U, VGF, TOSA and Exynos.")
set(CPACK_STRIP_FILES ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_SUGGESTS "libfmt-dev, doctest-dev, libsimdjson-dev, zlib1g-dev, libdeflate-dev, libflatbuffers-dev")
include(CPack)

# `cmake --install`: the library, its headers, the command, and files for find_package and
# pkg-config. The installed tree can be moved.
include(CMakePackageConfigHelpers)
include(GNUInstallDirs)

get_target_property(plait_type plait TYPE)
set(package_folder "${CMAKE_INSTALL_LIBDIR}/cmake/plait")
set_target_properties(plait PROPERTIES
  VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR})

install(TARGETS plait plait_span EXPORT plait)
install(DIRECTORY include/plait TYPE INCLUDE)
install(FILES LICENSE TYPE DOC)
install(EXPORT plait NAMESPACE plait:: FILE plait-targets.cmake DESTINATION "${package_folder}")
if(PLAIT_BUILD_COMMAND)
  install(TARGETS plait_command)
endif()

configure_file(cmake/plait-config.cmake.in plait-config.cmake @ONLY)
write_basic_package_version_file(plait-config-version.cmake COMPATIBILITY SameMinorVersion)
install(FILES "${PROJECT_BINARY_DIR}/plait-config.cmake"
              "${PROJECT_BINARY_DIR}/plait-config-version.cmake" DESTINATION "${package_folder}")

file(RELATIVE_PATH prefix_from_pkgconfig "${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig" "${CMAKE_INSTALL_PREFIX}")
if(plait_type STREQUAL "STATIC_LIBRARY")
  set(link_flags "-lz -pthread -ldl")
endif()
if(PLAIT_SANITIZE)
  target_link_options(plait INTERFACE -fsanitize=${PLAIT_SANITIZE})
  string(APPEND link_flags " -fsanitize=${PLAIT_SANITIZE}")
endif()
configure_file(cmake/plait.pc.in plait.pc @ONLY)
install(FILES "${PROJECT_BINARY_DIR}/plait.pc" DESTINATION "${CMAKE_INSTALL_LIBDIR}/pkgconfig")

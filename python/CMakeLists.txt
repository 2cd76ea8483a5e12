find_package(Python 3.10 REQUIRED COMPONENTS Interpreter Development.Module)
execute_process(COMMAND "${Python_EXECUTABLE}" -m nanobind --cmake_dir
  OUTPUT_VARIABLE nanobind_ROOT OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET)
find_package(nanobind CONFIG QUIET)
if(NOT nanobind_FOUND)
  message(FATAL_ERROR "Plait's Python module needs nanobind: ${Python_EXECUTABLE} -m pip install nanobind")
endif()

# The package is laid out whole in the build folder, so that it imports from there.
set(package "${PROJECT_BINARY_DIR}/python/plait")
configure_file(plait/__init__.py "${package}/__init__.py" COPYONLY)

file(GLOB sources CONFIGURE_DEPENDS src/*.cpp)
nanobind_add_module(plait_python NOMINSIZE NB_SUPPRESS_WARNINGS NB_DOMAIN plait ${sources})
set_target_properties(plait_python PROPERTIES OUTPUT_NAME _core LIBRARY_OUTPUT_DIRECTORY "${package}")
target_include_directories(plait_python PRIVATE src ../src)
target_link_libraries(plait_python PRIVATE plait_internal)
if(CMAKE_SYSTEM_NAME STREQUAL "Linux")
  # With its own, hidden C++ runtime it loads beside whichever one other modules bring.
  target_link_options(plait_python PRIVATE -static-libstdc++ -static-libgcc LINKER:--exclude-libs,ALL)
endif()

if(NOT CMAKE_CROSSCOMPILING AND NOT PLAIT_SANITIZE MATCHES thread)
  add_custom_command(TARGET plait_python POST_BUILD
    COMMAND "${CMAKE_COMMAND}" -E env ${plait_python_environment}
      "${Python_EXECUTABLE}" -B "${CMAKE_CURRENT_SOURCE_DIR}/write_stubs.py" "${package}")
endif()

if(SKBUILD)
  install(DIRECTORY "${package}" DESTINATION . PATTERN __pycache__ EXCLUDE)
  install(TARGETS plait_command DESTINATION "${SKBUILD_SCRIPTS_DIR}")
endif()

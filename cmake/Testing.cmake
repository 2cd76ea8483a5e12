# What ctest runs. Each test leaves a JUnit report in reports/, which scripts/test adds up.
set(plait_reports "${PROJECT_BINARY_DIR}/reports")
set(plait_test_environment
  "PLAIT_CACHE_DIR=${PROJECT_BINARY_DIR}/kernel-cache" PLAIT_VULKAN_VALIDATE=1)
if(PLAIT_SANITIZE)
  list(APPEND plait_test_environment
    "LSAN_OPTIONS=print_suppressions=0:suppressions=${PROJECT_SOURCE_DIR}/tests/support/drivers_leaks.txt"
    "TSAN_OPTIONS=die_after_fork=0:suppressions=${PROJECT_SOURCE_DIR}/tests/support/drivers_races.txt")
endif()

# A GoogleTest program, in parts that `ctest -j` runs side by side.
function(plait_add_gtest target)
  foreach(part RANGE 3)
    add_test(NAME ${target}_${part}
      COMMAND ${target} --gtest_brief=1 "--gtest_output=xml:${plait_reports}/${target}_${part}.xml")
    set_tests_properties(${target}_${part} PROPERTIES TIMEOUT 3000
      ENVIRONMENT "${plait_test_environment};GTEST_TOTAL_SHARDS=4;GTEST_SHARD_INDEX=${part}")
  endforeach()
endfunction()

if(PLAIT_BUILD_PYTHON)
  find_package(Python REQUIRED COMPONENTS Interpreter)
  add_test(NAME pytest WORKING_DIRECTORY "${PROJECT_SOURCE_DIR}"
    COMMAND "${Python_EXECUTABLE}" -m pytest -q "--junitxml=${plait_reports}/pytest.xml")
  set_tests_properties(pytest PROPERTIES
    ENVIRONMENT "${plait_test_environment};PLAIT_BUILD_DIR=${PROJECT_BINARY_DIR};${plait_python_environment}")
endif()

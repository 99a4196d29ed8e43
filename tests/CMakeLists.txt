# Each folder under unit/ is one Criterion program, named <folder>_tests. Each file under threads/
# is a plain program, because Criterion cannot run under ThreadSanitizer.

file(GLOB support_sources CONFIGURE_DEPENDS support/*.c)
add_layer(test_support SOURCES ${support_sources} USES base)
target_compile_definitions(test_support PRIVATE SOURCE_ROOT="${PROJECT_SOURCE_DIR}")

add_layer(test_rig SOURCES rig/crawl.c rig/fake_disk.c rig/rig.c USES uniqfilter)

set(sanitizer_settings
  ASAN_OPTIONS=abort_on_error=1 UBSAN_OPTIONS=halt_on_error=1:abort_on_error=1
  TSAN_OPTIONS=halt_on_error=1)

function(add_test_program name)
  cmake_parse_arguments(PARSE_ARGV 1 TEST "" "" "SOURCES;USES")
  add_executable(${name} ${TEST_SOURCES})
  target_link_libraries(${name} PRIVATE test_support ${TEST_USES} m Threads::Threads)
  set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
  add_test(NAME ${name} COMMAND ${name})
  set_tests_properties(${name} PROPERTIES ENVIRONMENT "${sanitizer_settings}" TIMEOUT 600)
endfunction()

find_library(CRITERION criterion)
if(NOT CRITERION)
  message(STATUS "Criterion is not installed, so the unit tests are left out")
endif()

# add_unit_tests(FOLDER layer...)
function(add_unit_tests folder)
  if(CRITERION AND NOT ALREADYSEEN_SANITIZE STREQUAL "thread")
    file(GLOB sources CONFIGURE_DEPENDS unit/${folder}/*.c)
    add_test_program(${folder}_tests SOURCES ${sources} USES ${ARGN} ${CRITERION})
    # Criterion's macros define functions without prototypes.
    target_compile_options(${folder}_tests PRIVATE -Wno-missing-prototypes)
  endif()
endfunction()

# add_thread_test(NAME layer...)
function(add_thread_test name)
  add_test_program(${name} SOURCES threads/${name}.c USES ${ARGN})
endfunction()

add_subdirectory(fuzz)

add_unit_tests(base base)
add_unit_tests(engines test_rig)
if(TARGET engines_tests)
  target_link_options(engines_tests PRIVATE LINKER:--wrap=realloc) # For forgotten_test.c.
endif()
add_unit_tests(rates test_rig)
add_unit_tests(storage test_rig)
add_unit_tests(uniqfilter test_rig)
add_thread_test(bloom_races test_rig)
add_thread_test(filter_races test_rig)
add_test_program(kernel_check SOURCES cross/kernel_check.c USES engines)
add_unit_tests(canon canon jansson)
add_unit_tests(server server z)
add_unit_tests(cluster cluster partition)
add_unit_tests(http http)
add_unit_tests(cli cli)
add_unit_tests(lists cli lists z)
if(CMAKE_SYSTEM_PROCESSOR MATCHES "^(x86_64|aarch64)$")
  add_test_program(scan_check SOURCES cross/scan_check.c USES canon)
endif()

# The program with a race forced, for tests/e2e/test_transport.py.
add_executable(stop_during_admission ${PROJECT_SOURCE_DIR}/cli/main.c e2e/stop_during_admission.c)
target_link_libraries(stop_during_admission PRIVATE cli)
target_link_options(stop_during_admission PRIVATE
                    LINKER:--wrap=admission_check,--wrap=grpc_server_shutdown_and_notify)
set_target_properties(stop_during_admission PROPERTIES
                      RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})

# For tests/e2e/test_conventions.py.
add_library(no_directory_sync MODULE e2e/no_directory_sync.c)

# Language level, optimization, warnings and sanitizers for every target.

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
endif()

set(CMAKE_C_STANDARD 11)
set(CMAKE_C_STANDARD_REQUIRED ON)
set(CMAKE_C_EXTENSIONS OFF)
# -O3 turns the loops over a batch's verdicts into vector code.
set(CMAKE_C_FLAGS_RELEASE "-O3 -g")
set(CMAKE_C_VISIBILITY_PRESET hidden)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})

add_compile_definitions(_GNU_SOURCE)
add_compile_options(-Wall -Wextra -Wshadow -Wconversion -Wformat=2 -Wstrict-prototypes
                    -Wmissing-prototypes -Wvla -fstack-protector-strong)
if(ALREADYSEEN_WERROR)
  add_compile_options(-Werror)
endif()
if(ALREADYSEEN_FUZZ)
  if(NOT CMAKE_C_COMPILER_ID MATCHES Clang)
    message(FATAL_ERROR "ALREADYSEEN_FUZZ needs clang: configure a new folder with CC=clang")
  endif()
  add_compile_options(-fsanitize=fuzzer-no-link)
  add_link_options(-fsanitize=fuzzer-no-link)
  if(NOT ALREADYSEEN_SANITIZE)
    set(ALREADYSEEN_SANITIZE address,undefined)
  endif()
endif()
if(ALREADYSEEN_SANITIZE)
  add_compile_options(-fsanitize=${ALREADYSEEN_SANITIZE} -fno-sanitize-recover=all
                      -fno-omit-frame-pointer -O1 -g1)
  add_link_options(-fsanitize=${ALREADYSEEN_SANITIZE})
endif()

find_package(Threads REQUIRED)

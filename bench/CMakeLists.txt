# Benchmark programs, built with -DALREADYSEEN_BENCH=ON.

# add_benchmark(NAME layer-or-library...) builds NAME.c.
function(add_benchmark name)
  add_executable(${name} ${name}.c)
  target_link_libraries(${name} PRIVATE ${ARGN})
endfunction()

add_benchmark(canon_bench canon curl)
add_benchmark(engine_bench test_rig m)
add_benchmark(fingerprint_bench test_rig)
add_benchmark(floor_server server)
add_benchmark(kernel_bench test_rig)
add_benchmark(libbloom_bench base bloom)
add_benchmark(threads_bench test_rig)

# Only this one needs RocksDB, which is too large to ask of every build.
find_library(ROCKSDB rocksdb)
if(ROCKSDB)
  add_benchmark(rocksdb_bench base ${ROCKSDB})
endif()

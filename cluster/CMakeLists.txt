# What the module and the front end both know.
add_layer(cluster_protocol SOURCES payload.c protocol.c USES base engines)

add_layer(partition SOURCES module/partition.c USES cluster_protocol)

add_library(alreadyseen-module MODULE module/data_type.c module/host.c module/info.c
  module/module.c)
target_link_libraries(alreadyseen-module PRIVATE partition)
set_target_properties(alreadyseen-module PROPERTIES
  PREFIX "" LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})

add_layer(cluster
  SOURCES front/admin.c front/batches.c front/catalog.c front/change.c front/cluster_op.c front/front_end.c
          front/incarnation.c front/join.c front/nodes.c front/runs.c front/saved_hosts.c
          front/snapshots.c front/split.c front/staging.c front/stats.c net/connection.c
          net/node_command.c net/pipeline.c net/quorum.c
          net/replicas.c net/resolver.c net/router.c net/slot_map.c net/topology.c net/watcher.c
  USES cluster_protocol uniqfilter
  LIBRARIES hiredis m Threads::Threads)

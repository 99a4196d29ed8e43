add_layer(engines
  SOURCES bloom/bloom.c bloom/bloom_engine.c bloom/flat.c bloom/join.c bloom/kernels/avx2.c
          bloom/kernels/avx512.c bloom/kernels/choice.c bloom/kernels/neon.c bloom/kernels/scalar.c
          bloom/kernels/sse2.c bloom/layered.c bloom/layers.c bloom/partitions.c bloom/plan.c
          bloom/rotating.c bloom/scalable.c bloom/sizing.c bloom/split.c bloom/stored.c
          bloom/forgotten.c bloom/stored_bits.c bloom/stripes.c bloom/write_buffer.c epoch.c hash.c
          hash_set.c seen_set/apply.c
          fingerprint/cuckoo.c fingerprint/fingerprint_engine.c fingerprint/partitions.c
          fingerprint/run.c fingerprint/shards.c fingerprint/sizing.c fingerprint/snapshot.c
          fingerprint/stored.c
          overflow/overflow.c overflow/partitions.c overflow/stored.c
          seen_set/cached_reply.c seen_set/partitions.c seen_set/reply_cache.c seen_set/reply_log.c
          seen_set/seen_set.c seen_set/stored_set.c spec.c table.c
  USES base
  LIBRARIES m Threads::Threads)

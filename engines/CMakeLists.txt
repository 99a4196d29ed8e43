add_layer(engines
  SOURCES bloom.c engine.c flat.c hash.c hash_set.c held.c image.c image_bits.c kernel_avx2.c
          kernel_avx512.c kernel_choice.c kernel_neon.c kernel_scalar.c kernel_sse2.c layered.c
          plan.c remembered.c rotating.c scalable.c seen_set.c sizing.c spec.c window.c
  USES base
  LIBRARIES m Threads::Threads)

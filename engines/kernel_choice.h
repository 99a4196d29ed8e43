// Which instructions set and test the bits. Every choice gives the same bits.
#pragma once

#include <stdbool.h>

typedef enum {
    KERNEL_AUTO, // The fastest that this processor runs.
    KERNEL_SCALAR,
    KERNEL_SSE2,
    KERNEL_AVX2,
    KERNEL_AVX512,
    KERNEL_NEON,
} KernelChoice;

enum { KERNEL_CHOICE_LIMIT = KERNEL_NEON + 1 };

// "auto", "scalar" and so on; NULL if there is no such choice.
const char *kernel_choice_name(KernelChoice choice);

bool kernel_choice_is_supported(KernelChoice choice);

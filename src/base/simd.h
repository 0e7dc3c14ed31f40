/* Compiles loops for each width of vector, to be chosen when the program runs. Every version gives
 * the same results, since the compiler neither reorders nor fuses arithmetic. */
#ifndef TRNTUNE_BASE_SIMD_H
#define TRNTUNE_BASE_SIMD_H

#include <stdlib.h>

#if defined(__x86_64__) && defined(__GLIBC__) && !defined(__clang__) && \
    !defined(__SANITIZE_THREAD__)
#define SIMD_CLONES __attribute__((target_clones("avx512f", "avx2", "default")))
#else
#define SIMD_CLONES
#endif

/* For what such a loop calls, which must become part of each version. */
#define SIMD_INLINE static inline __attribute__((always_inline))

#endif

/* Bitmaps, by ranges [first, end). */
#ifndef TRNTUNE_BIR_INTERPRET_BITS_H
#define TRNTUNE_BIR_INTERPRET_BITS_H

#include "base/numeric.h"

#include <stdbool.h>

static inline bool bits_has(const uint64_t *words, uint64_t bit) {
    return words[bit / 64] >> bit % 64 & 1;
}

/* Returns whether any bit changed. */
static inline bool bits_fill(uint64_t *words, uint64_t first, uint64_t end, bool value) {
    uint64_t changed = 0;
    for (uint64_t bit = first; bit < end; bit += 64 - bit % 64) {
        uint64_t mask = UINT64_MAX >> (64 - MIN(end - bit, 64 - bit % 64)) << bit % 64;
        uint64_t flipped = (value ? ~words[bit / 64] : words[bit / 64]) & mask;
        words[bit / 64] ^= flipped;
        changed |= flipped;
    }
    return changed != 0;
}

/* The first bit with that value, or `end`. */
static inline uint64_t bits_find(const uint64_t *words, uint64_t first, uint64_t end, bool value) {
    for (uint64_t bit = first; bit < end; bit += 64 - bit % 64) {
        uint64_t rest = (value ? words[bit / 64] : ~words[bit / 64]) >> bit % 64;
        if (rest)
            return MIN(bit + (uint64_t)__builtin_ctzll(rest), end);
    }
    return end;
}

/* [low, high) is each run of ones in turn. */
#define BITS_FOREACH_RUN(low, high, words, first, end)                                      \
    for (uint64_t low, high = (first); (low = bits_find(words, high, end, true)) < (end) && \
                                       (high = bits_find(words, low, end, false), true);)

#endif

/* Tandem repeats: stretches of a sequence in which the same items come round again and again. */
#ifndef TRNTUNE_BASE_TANDEM_H
#define TRNTUNE_BASE_TANDEM_H

#include "base/vec.h"

#include <stdint.h>

/* It has at least two whole periods, and may end inside one. */
typedef struct tandem {
    size_t first, length, period;
} tandem;

typedef VEC(tandem) tandems;

/* Appends repeats that do not overlap, those that repeat most first. Repeats within a period are
 * left to another call. False when memory runs out. */
bool tandems_find(const uint64_t *items, size_t count, tandems *found);

#endif

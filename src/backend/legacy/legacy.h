/* This folder does to a flat program what the vendor's legacy compiler does before it
 * allocates. The current API is compiled as written. docs/accuracy.md has the evidence. */
#ifndef TRNTUNE_BACKEND_LEGACY_LEGACY_H
#define TRNTUNE_BACKEND_LEGACY_LEGACY_H

#include "backend/backend.h"
#include "backend/uses.h"

/* A kernel that orders instructions by hand is left as it is. */
static inline bool legacy_may_rewrite(const bir_program *program) {
    return program->edges.count == 0 && program->instrs.count > 0;
}

/* Whether the backend is free to place the tile, and its first use is the only one that writes. */
bool legacy_is_written_once(const tile_uses *uses, uint32_t tile);

/* The most bytes of a partition that are live at once, each tile rounded up to `granule`. */
uint64_t legacy_peak_bytes(const tile_uses *uses, uint64_t granule);

#endif

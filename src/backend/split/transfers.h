/* One DMA of a whole tile ties together parts that nothing else does. Cut at the borders between
 * those parts, it lets each be live, and be spilled, alone. */
#ifndef TRNTUNE_BACKEND_SPLIT_TRANSFERS_H
#define TRNTUNE_BACKEND_SPLIT_TRANSFERS_H

#include "backend/uses.h"

/* `uses` are those of SBUF, and are stale afterwards. */
bool split_transfers(bir_program *program, const tile_uses *uses, trn_error *error);

#endif

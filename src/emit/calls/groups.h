/* Groups of ranks, from a list in which -1 ends each. */
#ifndef TRNTUNE_EMIT_CALLS_GROUPS_H
#define TRNTUNE_EMIT_CALLS_GROUPS_H

#include "emit/writer.h"

const char *emit_replica_group(emit_writer *w, const int64_t *ranks, size_t count);
const char *emit_rank_pairs(emit_writer *w, const int64_t *ranks, size_t count);

#endif

/* The bytes whose values can still reach a result, as a walk from the end of a program leaves them.
 *
 * A read *claims* bytes, and the write that the walk meets next settles the claim. So what is still
 * claimed at the start of the program was read before anything wrote it. */
#ifndef TRNTUNE_CHECK_FLOW_CLAIMS_H
#define TRNTUNE_CHECK_FLOW_CLAIMS_H

#include "check/bytes/layout.h"
#include "check/outline.h"

/* Where values decide, as with a run-time index or a select, a walk errs on one side. */
typedef enum reach_mode {
    MAY_REACH, /* every byte that might matter, so it misses no problem */
    MUST_REACH /* only those that do, so it raises no false alarm. It keeps a claim for each line */
} reach_mode;

typedef enum claim_kind {
    CLAIM_READ,
    CLAIM_SUM,   /* a matmul adds to these bytes if they were written, and else overwrites them */
    CLAIM_RESULT /* the caller reads them */
} claim_kind;

typedef struct claim {
    byte_set bytes;
    claim_kind kind;
    uint32_t reader;     /* the first instruction that the claim stands for */
    uint32_t overwriter; /* one that wrote these bytes through another placed tile, or BIR_NONE */
    uint32_t next;       /* of its tensor; claim 0 ends the list */
} claim;

typedef struct tensor_claims {
    uint32_t first;
    uint32_t listing;  /* odd while it is listed in the buckets of its memory */
    bool is_scattered; /* it has a write whose bytes the values decide */
} tensor_claims;

/* A tile was written, overwritten through another, and then read. */
typedef struct overwrite {
    uint32_t tensor, overwriter, reader;
} overwrite;

typedef struct listed_tile {
    uint32_t tensor, listing;
} listed_tile;

typedef VEC(listed_tile) tile_bucket;

typedef struct claim_table {
    byte_layout *layout;
    const program_outline *outline;
    reach_mode mode;
    uint32_t instr, core; /* where the walk is */
    tensor_claims *tensors;
    VEC(claim) claims;
    uint32_t free_claims;
    VEC(overwrite) overwrites;
    /* The placed tiles that have claims, by core, memory and address. */
    VEC(tile_bucket) buckets;
    span_list accessed, common, settled;
} claim_table;

/* Claims the results, and the parameters that are written. A failure spends the layout's budget. */
bool claims_open(claim_table *live, byte_layout *layout, const program_outline *outline,
                 reach_mode mode);
void claims_close(claim_table *live);

typedef enum certainty { CERTAIN, VALUES_DECIDE } certainty;

/* Steps back over a write of the elements `written` of `out`, or of all if that is NULL, and adds
 * those that are claimed to `wanted`. */
void claims_write(claim_table *live, const bir_operand *out, const element_mask *written,
                  certainty is_written, element_mask *wanted);

/* Claims some elements of an operand. One that touches no memory is ignored. */
void claims_read(claim_table *live, const bir_operand *in, const element_mask *read,
                 certainty is_read, claim_kind kind);

#define CLAIMS_FOREACH(each, live, tensor)                                         \
    for (const claim *each = (live)->claims.items + (live)->tensors[tensor].first; \
         (each) != (live)->claims.items; (each) = (live)->claims.items + (each)->next)

#endif

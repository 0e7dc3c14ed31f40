/* Jobs: the pieces of work that write the arrays kept in HBM. Each becomes a formula, which takes
 * in every operator between its result and the arrays that are stored. */
#ifndef TRNTUNE_LOWER_JOB_H
#define TRNTUNE_LOWER_JOB_H

#include "lower/formula/formula.h"

/* The order of a stored array's dimensions. Those of size 1 do not count. */
typedef enum storage_order {
    ORDER_ROW_MAJOR,
    ORDER_SWAP_INNER, /* [.., b, c] is kept as [.., c, b] */
    ORDER_SWAP_OUTER, /* [.., a, b, c] is kept as [.., b, a, c] */
    ORDER_LAST_FIRST, /* [a, b, .., c] is kept as [c, a, b, ..], as an image by its features */
    ORDER_COUNT
} storage_order;

/* Which nodes are in HBM, and how. Both arrays go by node. */
typedef struct storage {
    const graph *graph;
    bool *stored;
    uint8_t *order; /* storage_order */
} storage;

/* Buffers in HBM are numbered: first the value of each node, then the padded input of each, its
 * unfolded input, and a copy for each output that cannot be its node's own buffer. */
static inline uint32_t storage_padded_buffer(const graph *g, graph_id node) {
    return g->node_count + node;
}

static inline uint32_t storage_unfolded_buffer(const graph *g, graph_id node) {
    return 2 * g->node_count + node;
}

static inline uint32_t storage_output_buffer(const graph *g, uint32_t output) {
    return 3 * g->node_count + output;
}

/* storage.c */
graph_id storage_buffer_node(const graph *g, uint32_t buffer);
graph_shape storage_buffer_shape(const storage *kept, uint32_t buffer); /* as it lies in HBM */
bool storage_order_applies(const graph_shape *shape, storage_order order);
void storage_strides(const graph_shape *shape, storage_order order, int64_t *strides);

/* Whether a constant is a row of evenly spaced integers, as NumPy's arange leaves in a graph. It is
 * then an iota, and is not stored. */
bool storage_is_progression(const graph_node *constant);

/* A pad, convolution or reduce-window, as a window for each dimension of its first operand. */
typedef struct padding {
    graph_window window[GRAPH_MAX_RANK];
    graph_shape shape; /* of the operand, spread out and with the padding that is positive */
    bool needed;       /* that differs from the operand */
    double value;      /* that a window pads with */
} padding;

padding storage_padding(const graph *g, const graph_node *node);

/* A few features fill few rows of the tensor engine. Where they come before the spatial dimensions,
 * as in the first layer of a PyTorch image model, the window's rows are copied side by side to be
 * summed with them: [feature, row] becomes [feature and window's row, result's row]. */
bool storage_unfolds(const graph *g, const graph_node *node);
graph_shape storage_unfolded_shape(const graph *g, const graph_node *node);

typedef enum job_kind {
    JOB_WHOLE,
    JOB_OUTPUT,   /* copies a stored node to output `part` */
    JOB_PIECE,    /* operand `part` of a concatenate */
    JOB_FILL,     /* the padding of a pad, or of a padded input */
    JOB_INTERIOR, /* and then its operand */
    JOB_UNFOLD,   /* a convolution's input */
    JOB_BASE,     /* copies the array that an update or a scatter changes */
    JOB_UPDATE,   /* and then changes it */
    JOB_COLLECTIVE
} job_kind;

typedef struct job {
    job_kind kind;
    graph_id node;
    uint32_t part;
    /* Stored nodes of the same dimensions, which a JOB_WHOLE computes and writes on the way. */
    uint32_t rider_count;
    graph_id riders[FORMULA_STORES - 1];
} job;

/* Whether a concatenate can be put together on chip, rather than piece by piece in HBM. */
bool job_joins_on_chip(const graph_node *concatenate);

/* The job's formula, in `memory`. If there is none, `*wanted` is a node that must be stored first,
 * or GRAPH_NONE when storing more would not help. `scratch` is cleared. */
formula *job_formula(const storage *kept, const job *work, scratch_arena *scratch,
                     scratch_arena *memory, graph_id *wanted);

#endif

/* A pass that builds one graph from another, node by node. */
#ifndef TRNTUNE_LOWER_REWRITE_H
#define TRNTUNE_LOWER_REWRITE_H

#include "graph/build/shorthand.h"
#include "graph/range.h"
#include "target/target.h"

typedef struct rewrite {
    graph_build *b;
    const graph *from;
    const target *chip;
    graph_id *made; /* by node of `from` */
    graph_id at;    /* the node of `from` that is being rewritten */
    void *state;    /* the pass's own */
} rewrite;

typedef struct rewrite_pass {
    void *(*start)(rewrite *r); /* gives the state; NULL if there is none */
    /* `node` has the operands that were made. */
    graph_id (*node)(rewrite *r, graph_node node);
    graph_id (*output)(rewrite *r, graph_id id); /* NULL: what was made of it */
} rewrite_pass;

graph *rewrite_graph(const graph *from, const target *chip, const rewrite_pass *pass,
                     trn_error *error);

/* Adds the node as it is. */
graph_id rewrite_keep(rewrite *r, graph_node node);

/* Records what is known of a node that its operands do not show. Returns `id`. */
graph_id rewrite_assume(rewrite *r, graph_id id, graph_range range);

_Noreturn void rewrite_refuse(rewrite *r, const char *cause);

/* Always false. */
bool rewrite_report(const graph *g, graph_id id, const char *cause, trn_error *error);

static inline graph_range range_of(const graph_build *b, graph_id id) {
    return graph_node_of(b, id)->range;
}

static inline graph_type type_of(const graph_build *b, graph_id id) {
    return graph_shape_of(b, id)->type;
}

static inline bool range_fits_word(graph_range range) {
    return graph_range_within(range, INT32_MIN, INT32_MAX);
}

#endif

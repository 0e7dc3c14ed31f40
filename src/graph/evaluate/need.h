/* Which elements of each node the wanted results depend on: a set of indices along each dimension,
 * and all their combinations. */
#ifndef TRNTUNE_GRAPH_EVALUATE_NEED_H
#define TRNTUNE_GRAPH_EVALUATE_NEED_H

#include "base/scratch.h"
#include "graph/graph.h"

typedef struct need {
    bool is_needed, is_given;
    bool *wanted[GRAPH_MAX_RANK];
} need;

/* Marks the node as needed, with no index wanted yet. */
void need_open(const graph *g, need *needs, graph_id id, scratch_arena *memory);

/* From the last node to the first. A node that is computed only whole wants more than it did. */
void need_propagate(const graph *g, need *needs, scratch_arena *memory);

/* The operand's index under place `tap` of the window at `index`, or -1 in the padding. */
int64_t window_source(const graph_window *window, int64_t index, int64_t tap, int64_t size);

/* A slice, reverse, pad or concatenation: the index in operand `which` that `index` copies along
 * `dim`, or -1. */
int64_t movement_source(const graph *g, const graph_node *node, uint32_t which, int dim,
                        int64_t index);

/* The next dimensions of a reshape's result and operand that hold the same elements. Start with a
 * zeroed group. */
typedef struct reshape_group {
    int first, end, operand_first, operand_end;
    int64_t count;
} reshape_group;

bool reshape_next_group(const graph_shape *result, const graph_shape *operand,
                        reshape_group *group);

/* The dimensions of a dot's operand that are neither batch nor contracting ones. */
graph_dims dot_free_dims(const graph *g, const graph_node *node, uint32_t which);

#endif

/* An array as a table of offsets for each axis: element [i, j] is data[axis0[i] + axis1[j]].
 * Transposing, slicing, broadcasting, padding and leaving out rows all make such a view of another,
 * with no copy. */
#ifndef TRNTUNE_GRAPH_EVALUATE_VIEW_H
#define TRNTUNE_GRAPH_EVALUATE_VIEW_H

#include "graph/scalar.h"

/* An offset that names no element. A sum that holds one is negative. */
#define VIEW_GAP (INT64_MIN / 16)

typedef struct view_axis {
    int64_t count;
    int64_t *offsets;
} view_axis;

typedef struct view {
    char *data;
    graph_type type;
    int rank;
    view_axis axes[GRAPH_MAX_RANK];
} view;

int64_t view_count(const view *v);

/* Elements [first, first + count) in row-major order, to or from a dense array of the view's type.
 * Gaps are passed over. */
void view_gather(const view *v, int64_t first, int64_t count, void *dense);
void view_scatter(const view *v, int64_t first, int64_t count, const void *dense);

/* The same elements as numbers. The view has no gaps. */
void view_read(const view *v, int64_t first, int64_t count, graph_element *numbers);

void view_decode(graph_type type, const void *dense, int64_t count, graph_element *numbers);
void view_encode(graph_type type, const graph_element *numbers, int64_t count, void *dense);

#endif

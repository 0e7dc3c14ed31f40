/* An access as rows and columns of its tile, apart from how the tile is laid out.
 *
 *                 column
 *          +--------v-----------------+      A tile's blocks count as lying side by side. A tensor
 *     row >|        ####  ####        |      in HBM is one long row, so there the first dim steps
 *          |        ####  ####        |      through columns too.
 *          +--------------------------+
 *
 * A view lasts while the loops around its instruction keep their places and ranges. */
#ifndef TRNTUNE_LOOP_TILES_VIEW_H
#define TRNTUNE_LOOP_TILES_VIEW_H

#include "loop/substitute.h"

typedef struct loop_dim {
    int64_t step;
    const linear *count;
} loop_dim;

typedef struct loop_view {
    loop_node *node;
    bir_operand *operand; /* that it was read from */
    uint32_t tensor;
    bir_dtype dtype;
    const linear *row, *column;
    int rank; /* at least 2 */
    loop_dim dims[BIR_MAX_RANK];
} loop_view;

/* False for what is no access, has a run-time index, reads the tensor as a type of another size,
 * or may run over the end of a row. */
bool loop_view_of(loop_tree *tree, loop_node *node, bir_operand *operand, loop_view *view);

/* The operand for a view, by its tensor's present layout. */
bir_operand loop_view_operand(loop_tree *tree, const loop_view *view);

/* Replaces the operand that it was read from. */
void loop_view_store(loop_tree *tree, const loop_view *view);

/* With free dims of one element dropped, and those that continue one another joined. */
loop_view loop_view_joined(loop_tree *tree, loop_view view);

/* Whether they walk the same elements in the same order. */
bool loop_views_equal(loop_tree *tree, const loop_view *a, const loop_view *b);
bool loop_operands_equal(loop_tree *tree, loop_node *a, bir_operand *x, loop_node *b,
                         bir_operand *y);

/* The elements of one partition; and its lowest and highest column. */
const linear *loop_view_elements(loop_tree *tree, const loop_view *view);
const linear *loop_view_first(loop_tree *tree, const loop_view *view);
const linear *loop_view_last(loop_tree *tree, const loop_view *view);

/* Of a joined view: whether its elements lie side by side, in order. */
static inline bool loop_view_is_dense(const loop_view *view) {
    return view->rank == 2 && view->dims[1].step == 1;
}

/* How far it moves with each iteration of a loop around it. False if it moves unevenly. */
bool loop_view_slopes(loop_tree *tree, const loop_view *view, const loop_node *loop, int64_t *rows,
                      int64_t *columns);

/* Writes the view's column as group * size + within, so that its dims, apart from those that step
 * by whole groups, stay inside one group. False if they cannot. */
typedef struct loop_grouping {
    const linear *group, *within;
    int64_t extent;    /* `within` and those dims stay below this */
    bool spans_groups; /* a dim steps by whole groups */
} loop_grouping;

bool loop_view_group(loop_tree *tree, const loop_view *view, int64_t size, loop_grouping *grouping);

static inline int64_t loop_pitch(const bir_tensor *tile) {
    return (int64_t)(tile->partition_bytes / bir_dtypes[tile->dtype].bytes);
}

#endif

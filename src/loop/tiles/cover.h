/* Whether one access writes all that another reads. */
#ifndef TRNTUNE_LOOP_TILES_COVER_H
#define TRNTUNE_LOOP_TILES_COVER_H

#include "loop/tiles/view.h"

/* The columns that an access fills, in one iteration of `body`, with no gap. */
typedef struct loop_stretch {
    const linear *start, *length;
} loop_stretch;

/* False if it leaves gaps, or a predicate may skip part of it. */
bool loop_stretch_of(loop_tree *tree, const loop_view *view, const loop_node *body,
                     loop_stretch *stretch);

/* Whether, in each iteration of the innermost body around both, `write` has touched every element
 * of `read` before the statement of `read` starts. */
bool loop_covers(loop_tree *tree, const loop_view *write, const loop_view *read);

#endif

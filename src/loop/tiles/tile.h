/* A tile with all its accesses, and changing its layout. For programs in normal form (see
 * loop/normal/normal.h), where a tile is used only after its one Declare, in that body. */
#ifndef TRNTUNE_LOOP_TILES_TILE_H
#define TRNTUNE_LOOP_TILES_TILE_H

#include "loop/tiles/view.h"

typedef struct loop_tile {
    loop_node *declaration;
    uint32_t tensor;
    loop_view *views; /* in program order; of one instruction, the inputs come first */
    int count;
} loop_tile;

#define LOOP_FOREACH_VIEW(view, tile) \
    for (loop_view *view = (tile)->views; (view) < (tile)->views + (tile)->count; (view)++)

static inline bir_tensor *loop_tensor(const loop_tree *tree, uint32_t tensor) {
    return &tree->program->tensors.items[tensor];
}

static inline bool loop_view_writes(const loop_view *view) {
    return loop_writes(view->node, view->operand);
}

/* The Declare of a tensor that `node` can use, or NULL. */
loop_node *loop_declaration_of(const loop_node *node, uint32_t tensor);

/* False unless it is in SBUF or PSUM, has no blocks, and each access has a view. */
bool loop_tile_of(loop_tree *tree, loop_node *declaration, loop_tile *tile);

/* The same for the tile that an operand of `node` names. */
bool loop_tile_at(loop_tree *tree, const loop_node *node, const bir_operand *operand,
                  loop_tile *tile);

/* Its one access that writes, or NULL. */
loop_view *loop_tile_writer(const loop_tile *tile);

/* Gives it that size, and writes all its views back. */
void loop_tile_store(loop_tree *tree, const loop_tile *tile, int64_t rows, int64_t columns);

/* Makes one wide tile of a tile's blocks, if its accesses allow. */
void loop_join_blocks(loop_tree *tree, loop_node *declaration);

/* The fewest columns, from `least` on, that cut it into equal parts with no access across two. */
int64_t loop_tile_grain(loop_tree *tree, const loop_tile *tile, int64_t least);

/* Moves each group of `size` columns to the next multiple of `spacing`, in the views alone. Each
 * view must have that grouping. */
void loop_tile_regroup(loop_tree *tree, const loop_tile *tile, int64_t size, int64_t spacing);

/* Where the copies of a tile go, when each iteration of a loop gets its own. */
typedef enum loop_layout {
    LOOP_ONE_AFTER_ANOTHER,
    LOOP_INTERLEAVED, /* what one instruction touches lies beside the same of the next copy */
    LOOP_STACKED      /* in further partitions */
} loop_layout;

/* Declares the tile before the loop that declared it, with room for every iteration. */
void loop_tile_expand(loop_tree *tree, const loop_tile *tile, loop_layout layout);

/* A new tile, declared before `neighbour`. Its name is that of `like`, and then `suffix`. */
typedef struct loop_tile_form {
    uint32_t like;
    const char *suffix;
    bir_space space;
    bir_dtype dtype;
    int64_t rows, columns;
} loop_tile_form;

uint32_t loop_declare_before(loop_tree *tree, loop_node *neighbour, loop_tile_form form);

/* The view of a new tile in SBUF with the rows of `like`, and `columns` in each. */
loop_view loop_temporary(loop_tree *tree, loop_node *neighbour, const loop_view *like,
                         const char *suffix, bir_dtype dtype, const linear *columns);

/* Moves the Declare of a tensor up, if need be, so that `node` can use it. */
void loop_declare_in_time(loop_node *declaration, const loop_node *node);

#endif

/* The author's names, for what rewrites say. The texts last as long as the tree. */
#ifndef TRNTUNE_LOOP_REWRITES_WORDS_H
#define TRNTUNE_LOOP_REWRITES_WORDS_H

#include "base/buffer.h"
#include "loop/tree.h"

/* "the loop over 'm'", or "the kernel" for a function. */
const char *loop_body_words(loop_tree *tree, const loop_node *body);

/* "'scores'"; for a tile that has no name, "the tile of line 7". */
const char *loop_tensor_words(loop_tree *tree, uint32_t tensor);

/* Tensors, each named once. */
enum { LOOP_MOST_NAMES = 4 };

typedef struct loop_names {
    const char *items[LOOP_MOST_NAMES];
    int count;
    bool has_more;
} loop_names;

void loop_add_name(loop_tree *tree, loop_names *names, uint32_t tensor);

/* "'a', 'b' and 'c'" */
void loop_write_names(const loop_names *names, buffer *text);

#endif

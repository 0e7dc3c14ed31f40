/* A rewrite changes a loop, and keeps the values that the program computes. */
#ifndef TRNTUNE_LOOP_REWRITES_REWRITE_H
#define TRNTUNE_LOOP_REWRITES_REWRITE_H

#include "loop/tree.h"

/* Where to make a rewrite. The loop is a counted one, in a program with no edges. */
typedef struct loop_request {
    loop_node *loop;
    int64_t factor; /* for a rewrite that takes a size */
} loop_request;

typedef struct loop_rewrite {
    const char *name;
    /* Why it would be wrong or would do nothing there, in words for the kernel's author; or NULL.
     */
    const char *(*obstacle)(loop_tree *tree, loop_request at);
    /* Only where there is no obstacle. */
    void (*apply)(loop_tree *tree, loop_request at);
} loop_rewrite;

#define REWRITE(name) extern const loop_rewrite loop_##name;
#include "loop/rewrites/rewrites.def"
#undef REWRITE

#endif

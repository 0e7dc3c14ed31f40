/* A rewrite changes a part of a loop program, and keeps the values that the program computes, as
 * closely as it notes in the tree's `accuracy`. The program has no edges, and is in normal form
 * (loop/normal/normal.h) for all but those that rewrites.def marks as legacy. */
#ifndef TRNTUNE_LOOP_REWRITES_REWRITE_H
#define TRNTUNE_LOOP_REWRITES_REWRITE_H

#include "base/buffer.h"
#include "base/numeric.h"
#include "loop/tree.h"

typedef enum loop_site {
    LOOP_AT_LOOP, /* a counted one */
    LOOP_AT_BODY, /* a counted loop, or a function */
    LOOP_AT_FUNCTION,
    LOOP_AT_INSTRUCTION
} loop_site;

/* Where to make a rewrite, and how. Each rewrite's file says what its numbers mean. */
typedef struct loop_request {
    loop_node *node;
    int64_t factor;
    int variant;
} loop_request;

enum { LOOP_MOST_CHOICES = 24 };

typedef struct loop_choices {
    loop_request items[LOOP_MOST_CHOICES];
    int count;
} loop_choices;

typedef struct loop_rewrite {
    const char *name;
    loop_site site;
    /* Why it would be wrong or would do nothing there, in words for the kernel's author; or NULL.
     */
    const char *(*obstacle)(loop_tree *tree, loop_request at);
    /* Only where there is no obstacle. */
    void (*apply)(loop_tree *tree, loop_request at);
    /* The requests that are worth a try at a node. Without it, the one whose numbers are 0. */
    void (*choose)(loop_tree *tree, loop_node *node, loop_choices *choices);
    /* What it is about to do, as advice to the author; returns the source to show. A rewrite with
     * none is only a step of others. */
    uint32_t (*describe)(loop_tree *tree, loop_request at, buffer *text);
    /* It gains nothing but through the backend's placing and ordering, so only a simulation tells.
     */
    bool is_subtle;
    /* It is worth a try even where it loses, for what other rewrites can do after it. */
    bool opens_the_way;
    /* It joins instructions, which is best done before their loops are changed. */
    bool joins;
} loop_rewrite;

#define REWRITE(name) extern const loop_rewrite loop_##name;
#include "loop/rewrites/rewrites.def"
#undef REWRITE

/* Makes it, unless there is an obstacle. */
static inline bool loop_try(loop_tree *tree, const loop_rewrite *rewrite, loop_request at) {
    if (rewrite->obstacle(tree, at))
        return false;
    rewrite->apply(tree, at);
    return true;
}

/* Adds a request, unless it is there already. */
static inline void loop_offer(loop_choices *choices, loop_request at) {
    for (int i = 0; i < choices->count; i++) {
        if (choices->items[i].factor == at.factor && choices->items[i].variant == at.variant)
            return;
    }
    if (choices->count < LOOP_MOST_CHOICES)
        choices->items[choices->count++] = at;
}

#endif

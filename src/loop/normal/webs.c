/* A read gets its values from the last write that covers it, and from whatever lies between. So it
 * ties those accesses together, and a *web* is a run of accesses that are tied. */
#include "loop/normal/webs.h"

#include "bir/build.h"
#include "loop/kinds.h"
#include "loop/tiles/cover.h"

/* Past this, the search for covers would take too long. */
enum { MOST_ACCESSES = 96 };

typedef struct tie {
    bool to_next;
    const loop_node *body; /* the outermost through which a value flows here; NULL for none */
} tie;

static const loop_view *cover_of(loop_tree *tree, const loop_tile *tile, const loop_view *read) {
    for (const loop_view *view = read; view-- > tile->views;) {
        if (view->node != read->node && !loop_reads(tree, view->node, view->operand) &&
            loop_covers(tree, view, read))
            return view;
    }
    return NULL;
}

/* The access farthest from `at`, in that direction, that a loop in `body` also holds. */
static int farthest(const loop_tile *tile, const loop_node *body, int at, int direction) {
    const loop_node *statement = loop_statement_in(body, tile->views[at].node);
    while (loop_is_body(statement) && at + direction >= 0 && at + direction < tile->count &&
           loop_holds(statement, tile->views[at + direction].node))
        at += direction;
    return at;
}

static const loop_node *outer_of(const loop_node *a, const loop_node *b) {
    return !a || (b && loop_holds(b, a)) ? b : a;
}

static tie *find_ties(loop_tree *tree, const loop_tile *tile) {
    tie *ties = SCRATCH_NEW(&tree->memory, tie, tile->count);
    LOOP_FOREACH_VIEW(read, tile) {
        if (!loop_reads(tree, read->node, read->operand))
            continue;
        const loop_view *cover = cover_of(tree, tile, read);
        const loop_node *body =
            cover ? loop_common_body(cover->node, read->node) : tile->declaration->parent;
        int first = cover ? farthest(tile, body, (int)(cover - tile->views), -1) : 0;
        int last = farthest(tile, body, (int)(read - tile->views), 1);
        for (int i = first; i <= last; i++) {
            ties[i].to_next |= i < last;
            ties[i].body = outer_of(ties[i].body, body);
        }
    }
    return ties;
}

static void give_own_tile(loop_tree *tree, const loop_tile *tile, int first, int end,
                          const loop_node *body) {
    uint32_t tensor = bir_add_tensor(tree->program, *loop_tensor(tree, tile->tensor));
    loop_node *declaration =
        loop_new_instr(tree, tile->declaration->instr, tile->declaration->operands);
    declaration->operands->tensor = tensor;
    loop_move_before(declaration, loop_statement_in(body, tile->views[first].node));
    for (int i = first; i < end; i++)
        tile->views[i].operand->tensor = tensor;
}

bool loop_split_webs(loop_tree *tree, const loop_tile *tile) {
    if (tile->count > MOST_ACCESSES)
        return false;
    const tie *ties = find_ties(tree, tile);
    for (int first = 0, end; first < tile->count; first = end) {
        const loop_node *body = ties[first].body;
        for (end = first + 1; ties[end - 1].to_next; end++)
            body = outer_of(body, ties[end].body);
        if (!body)
            body = tile->views[first].node->parent;
        if (end - first == tile->count && body == tile->declaration->parent)
            return false;
        give_own_tile(tree, tile, first, end, body);
    }
    loop_remove(tile->declaration);
    return true;
}

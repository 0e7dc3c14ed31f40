#include "loop/rewrites/jam.h"

#include "loop/bounds.h"
#include "loop/kinds.h"
#include "loop/rewrites/interchange.h"
#include "loop/rewrites/invariants.h"
#include "loop/rewrites/words.h"

#include <inttypes.h>

int64_t loop_most_trips(loop_tree *tree, const loop_node *loop) {
    return linear_greatest(&tree->memory, loop_trip_value(tree, loop));
}

int64_t loop_fitting_factor(loop_tree *tree, const loop_node *loop, int64_t wanted) {
    int64_t trips = loop_most_trips(tree, loop);
    if (wanted >= trips)
        return trips;
    for (int64_t apart = 0; 3 * apart <= wanted; apart++) {
        if (wanted - apart > 1 && trips % (wanted - apart) == 0)
            return wanted - apart;
        if (trips % (wanted + apart) == 0)
            return wanted + apart;
    }
    return ceil_div(trips, ceil_div(trips, wanted));
}

void loop_write_iterations(loop_tree *tree, loop_request at, buffer *text) {
    if (at.factor >= loop_most_trips(tree, at.node))
        buffer_add(text, "all iterations of ");
    else
        buffer_format(text, "%" PRId64 " iterations of ", at.factor);
    buffer_add(text, loop_body_words(tree, at.node));
}

const char *loop_jam_obstacle(loop_tree *tree, loop_request at) {
    if (at.factor < 2 || !linear_is_modest(loop_trip_value(tree, at.node), 1))
        return "there are no iterations to join";
    return loop_is_all_pure(tree, at.node) ? NULL
                                           : "it holds instructions that must keep their order";
}

/* The loop's invariants are marked. */
static bool sheds_work(const loop_node *statement) {
    LOOP_FOREACH_INSIDE (node, statement) {
        if (node->mark)
            return true;
    }
    return false;
}

/* The next statement from which the loop is to be, and can be, a loop of its own; or NULL. */
static loop_node *next_cut(loop_tree *tree, loop_node *loop, bool everywhere) {
    if (!everywhere)
        loop_mark_invariants(tree, loop, LOOP_ANY_DEPTH);
    loop_node *before = loop_skip_declarations(loop->first), *cut;
    for (; (cut = loop_skip_declarations(before->next)); before = cut) {
        if ((everywhere || sheds_work(before) || sheds_work(cut)) &&
            !loop_distribution_obstacle(tree, cut))
            break;
    }
    return cut;
}

static void sink(loop_tree *tree, loop_node *loop, int depth, const loop_jamming *how);

static bool absorb(loop_tree *tree, loop_node *loop, const loop_jamming *how) {
    loop_request at = {.node = loop};
    if (loop_try(tree, &loop_absorb, at))
        return true;
    if (how->mend)
        how->mend(tree, loop);
    return how->mend && loop_try(tree, &loop_absorb, at);
}

/* Returns false if the piece stays the loop that it is. */
static bool sink_piece(loop_tree *tree, loop_node *piece, int depth, const loop_jamming *how) {
    loop_node *only = loop_skip_declarations(piece->first);
    if (loop_skip_declarations(only->next))
        return false;
    if (!loop_is_counted(only))
        return !piece->first->next && absorb(tree, piece, how);
    if ((depth != LOOP_ALL_THE_WAY && !loop_mark_invariants(tree, piece, LOOP_ANY_DEPTH)) ||
        loop_swap_obstacle(tree, only))
        return false;
    loop_swap(tree, only, how->layout);
    sink(tree, piece, depth == LOOP_ALL_THE_WAY ? depth : depth - 1, how);
    return true;
}

/* Two pieces that stayed loops are joined again, so that their tiles need not all live at once. */
static loop_node *rejoin(loop_tree *tree, loop_node *earlier, loop_node *piece) {
    if (!earlier || loop_skip_declarations(earlier->next) != piece)
        return piece;
    while (earlier->next != piece)
        loop_move_before(earlier->next, earlier);
    loop_remove(piece);
    loop_move_body(piece, earlier);
    loop_adopt(tree, earlier, piece);
    return earlier;
}

static void sink(loop_tree *tree, loop_node *loop, int depth, const loop_jamming *how) {
    loop_move_invariants_out(tree, loop, depth == 0 ? LOOP_ANY_DEPTH : LOOP_WHOLE_STATEMENTS);
    if (depth == 0 || !loop_skip_declarations(loop->first))
        return;
    loop_node *stayed = NULL;
    for (bool is_last = false; !is_last;) {
        loop_node *cut = next_cut(tree, loop, depth == LOOP_ALL_THE_WAY);
        loop_node *piece = cut ? loop_distribute_before(tree, cut, how->layout) : loop;
        is_last = !cut;
        stayed = sink_piece(tree, piece, depth, how) ? NULL : rejoin(tree, stayed, piece);
    }
}

void loop_jam(loop_tree *tree, loop_request at, const loop_jamming *how) {
    loop_try(tree, &loop_split, at);
    sink(tree, at.node, how->depth, how);
}

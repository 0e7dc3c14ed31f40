/* Makes each part of a tensor in the iteration that uses it. Among the loops of its producer it
 * finds, or makes by splitting, the one that steps through the tensor as the consumer does; moves
 * that outermost; and joins the two. The same then goes for the loops inside. */
#include "loop/rewrites/pull.h"

#include "loop/kinds.h"
#include "loop/normal/localize.h"
#include "loop/rewrites/fuse.h"
#include "loop/rewrites/interchange.h"
#include "loop/rewrites/rewrite.h"
#include "loop/rewrites/words.h"

/* In each partition. A smaller tile is not worth smaller DMAs, or loading again. */
enum { LARGE_TILE_BYTES = 8 << 10 };

/* A write and a later access of one tensor, which moves by `step` with the consumer's loop. */
typedef struct link {
    loop_view made;
    int64_t step;
} link;

static bool is_large(const loop_tree *tree, uint32_t tensor) {
    return loop_tensor(tree, tensor)->partition_bytes >= LARGE_TILE_BYTES;
}

static int64_t step_in(loop_tree *tree, const loop_view *view, const loop_node *loop) {
    int64_t rows, columns;
    return loop_view_slopes(tree, view, loop, &rows, &columns) && !rows ? columns : 0;
}

/* Of the tensors that they share, the largest. */
static bool find_link(loop_tree *tree, loop_node *producer, loop_node *consumer, link *found) {
    uint64_t largest = 0;
    LOOP_FOREACH (writer, producer) {
        if (!loop_is_work(writer) || !writer->instr.out_count ||
            writer->operands->kind != BIR_ACCESS)
            continue;
        uint32_t tensor = writer->operands->tensor;
        LOOP_FOREACH_INSIDE (user, consumer) {
            LOOP_FOREACH_OPERAND (operand, user) {
                link candidate;
                loop_view used;
                if (operand->kind == BIR_ACCESS && operand->tensor == tensor &&
                    loop_tensor(tree, tensor)->partition_bytes > largest &&
                    loop_view_of(tree, user, operand, &used) &&
                    (candidate.step = step_in(tree, &used, consumer)) > 0 &&
                    loop_view_of(tree, writer, writer->operands, &candidate.made)) {
                    *found = candidate;
                    largest = loop_tensor(tree, tensor)->partition_bytes;
                }
            }
        }
    }
    return largest > 0;
}

/* Returns the loop over the blocks. */
static loop_node *split(loop_tree *tree, loop_node *loop, int64_t factor) {
    return loop_try(tree, &loop_split, (loop_request){loop, factor, 0}) ? loop->parent : loop;
}

/* The producer's loop that steps as `*consumer` does. Either may be split for it. */
static loop_node *match(loop_tree *tree, const link *l, loop_node **consumer) {
    const loop_node *body = (*consumer)->parent;
    int64_t span = l->step * loop_trips(tree, *consumer);
    for (loop_node *loop = l->made.node->parent; loop != body; loop = loop->parent) {
        int64_t step = step_in(tree, &l->made, loop), whole = step * loop_trips(tree, loop);
        if (step == l->step && loop_block(tree, loop)->upper == loop_block(tree, *consumer)->upper)
            return loop;
        if (step <= 0 || span <= 0 || whole <= 0 || whole % span || span % step || step == span ||
            (step < l->step ? l->step % step : step % l->step))
            continue;
        if (whole > span)
            split(tree, loop, span / step);
        if (step > l->step)
            *consumer = split(tree, *consumer, step / l->step);
        return step < l->step ? split(tree, loop, l->step / step) : loop;
    }
    return NULL;
}

/* Makes a loop of a fill or a load that spans the consumer's steps. */
static bool slice_to_match(loop_tree *tree, link *l, const loop_node *consumer, bool may_repeat) {
    loop_node *node = l->made.node;
    loop_view made = loop_view_joined(tree, l->made);
    const loop_dim *dim = &made.dims[1];
    int64_t span = l->step * loop_trips(tree, consumer);
    bool is_cheap = node->instr.opcode == BIR_OP_MEMSET ||
                    (may_repeat && loop_kind_of(tree, node) == LOOP_TRANSFER);
    const linear *elements = loop_view_elements(tree, &made);
    if (!is_cheap || !is_large(tree, made.tensor) || span <= 0 || elements->count ||
        dim->step <= 0 || l->step % dim->step || dim->step * dim->count->constant % span)
        return false;
    int64_t width = elements->constant / dim->count->constant * (l->step / dim->step);
    return loop_try(tree, &loop_slice, (loop_request){node, width, 0}) &&
           loop_view_of(tree, node, node->operands, &l->made);
}

static bool fuse_into(loop_tree *tree, loop_node *producer, loop_node **consumer, bool may_repeat) {
    link l;
    if (!find_link(tree, producer, *consumer, &l) || !loop_can_meet(tree, producer, *consumer))
        return false;
    loop_node *loop = match(tree, &l, consumer);
    if (!loop && slice_to_match(tree, &l, *consumer, may_repeat))
        loop = match(tree, &l, consumer);
    if (!loop)
        return false;
    while (loop->parent != (*consumer)->parent) {
        if (loop_swap_obstacle(tree, loop))
            return false;
        loop_swap(tree, loop, NULL);
    }
    if (loop_join_obstacle(tree, loop, *consumer))
        return false;
    loop_join(tree, loop, *consumer);
    return true;
}

static bool is_used_in_parts(loop_tree *tree, const loop_tile *tile, const loop_node *consumer) {
    LOOP_FOREACH_VIEW(view, tile) {
        for (const loop_node *loop = view->node->parent;
             loop != consumer && loop_holds(consumer, loop); loop = loop->parent) {
            if (step_in(tree, view, loop))
                return step_in(tree, view, consumer) == 0;
        }
    }
    return false;
}

/* The Declare of the one tile that `producer` makes, if it is large, is made by cheap work alone,
 * and is only read, in `consumer`, in the same way by each iteration. */
static loop_node *staged_tile(loop_tree *tree, loop_node *producer, loop_node *consumer) {
    loop_node *declaration = NULL;
    LOOP_FOREACH (node, producer) {
        if (!loop_is_pure(tree, node) || loop_is_product(tree, node))
            return NULL;
        LOOP_FOREACH_OPERAND (operand, node) {
            if (operand->kind != BIR_ACCESS || !loop_is_work(node))
                continue;
            loop_node *own = loop_declaration_of(node, operand->tensor);
            if (loop_overwrites(consumer, operand->tensor))
                return NULL;
            if (!loop_writes(node, operand) || loop_holds(producer, own))
                continue;
            if (!own || own->parent != consumer->parent || (declaration && own != declaration))
                return NULL;
            declaration = own;
        }
    }
    loop_tile tile;
    if (!declaration || !is_large(tree, declaration->operands->tensor) ||
        !loop_tile_of(tree, declaration, &tile))
        return NULL;
    LOOP_FOREACH_VIEW(view, &tile) {
        if (!loop_holds(producer, view->node) && !loop_holds(consumer, view->node))
            return NULL;
    }
    return is_used_in_parts(tree, &tile, consumer) ? declaration : NULL;
}

static bool repeat_in(loop_tree *tree, loop_node *producer, loop_node *consumer) {
    loop_node *declaration = staged_tile(tree, producer, consumer);
    if (!declaration || !loop_can_meet(tree, producer, consumer))
        return false;
    loop_bring_together(tree, producer, consumer);
    loop_move_to_front(producer, consumer);
    loop_move_to_front(declaration, consumer);
    return true;
}

/* Returns the statement that the consumer has become. */
static loop_node *pull_into(loop_tree *tree, loop_node *consumer, bool may_repeat, bool *pulled) {
    for (loop_node *node = consumer->previous; node;) {
        if (!loop_is_declaration(node) && (fuse_into(tree, node, &consumer, may_repeat) ||
                                           (may_repeat && repeat_in(tree, node, consumer)))) {
            *pulled = true;
            loop_localize(tree, consumer->parent);
            node = consumer->previous;
        } else {
            const loop_node *tried = loop_statement_in(consumer->parent, node);
            node = tried ? tried->previous : NULL;
        }
    }
    return consumer;
}

void loop_pull_everywhere(loop_tree *tree, loop_node *body, bool may_repeat) {
    bool pulled = false;
    for (loop_node *node = body->last; node; node = node->previous) {
        if (!loop_is_counted(node))
            continue;
        node = pull_into(tree, node, may_repeat, &pulled);
        loop_pull_everywhere(tree, node, may_repeat);
    }
}

bool loop_holds_staged_tile(loop_tree *tree, loop_node *body) {
    LOOP_FOREACH_INSIDE (consumer, body) {
        for (loop_node *node = consumer->previous; node && loop_is_counted(consumer);
             node = node->previous) {
            if (!loop_is_declaration(node) && staged_tile(tree, node, consumer))
                return true;
        }
    }
    return false;
}

static bool find_producer(loop_tree *tree, loop_node *consumer, link *found) {
    for (loop_node *node = consumer->previous; node; node = node->previous) {
        if (loop_is_counted(node) && find_link(tree, node, consumer, found) &&
            loop_can_meet(tree, node, consumer))
            return true;
    }
    return false;
}

static const char *obstacle(loop_tree *tree, loop_request at) {
    link l;
    return find_producer(tree, at.node, &l) ? NULL
                                            : "it steps through nothing that a loop has made";
}

static void apply(loop_tree *tree, loop_request at) {
    bool pulled = false;
    loop_node *consumer = pull_into(tree, at.node, false, &pulled);
    if (pulled)
        loop_pull_everywhere(tree, consumer, false);
}

static uint32_t describe(loop_tree *tree, loop_request at, buffer *text) {
    link l = {0};
    find_producer(tree, at.node, &l);
    buffer_format(text, "Make each part of %s in %s, where it is used, and not all of it before.",
                  loop_tensor_words(tree, l.made.tensor), loop_body_words(tree, at.node));
    return at.node->instr.source;
}

const loop_rewrite loop_pull = {
    .name = "pull", .obstacle = obstacle, .apply = apply, .describe = describe};

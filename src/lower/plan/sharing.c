/* A shared value is computed again if that takes fewer passes of an engine than a trip through HBM
 * is worth. How many it takes depends on what else is stored, so the graph is gone through twice.
 */
#include "lower/plan/sharing.h"

#include "base/numeric.h"
#include "graph/range.h"

enum {
    SEVERAL = GRAPH_NONE - 1, /* as an owner or a source */
    SHORT_SUM = 256,          /* of a dot that takes the tensor engine about a pass */
    SHORTEST_ROW = 8,         /* of a reduction that gives a statistic */

    /* The passes that are allowed. A function of one array needs no more loads than its result
     * would, and may be one activation. Scores are most of a layer's bytes if they are stored. */
    USUAL_PASSES = 3,
    FUNCTION_PASSES = 12,
    EXPANDED_PASSES = 32
};

#define DEAR 1e30

typedef struct facts {
    bool is_expanded;
    bool is_statistic; /* a reduction of long rows, or arithmetic on such */
    bool is_cheap;
    graph_id owner;  /* the stored node whose part computes it */
    graph_id source; /* the stored array that it is a function of */
    double work;     /* in elements handled, down to the arrays that are stored */
} facts;

struct sharing {
    const graph *graph;
    facts *of;
};

static double size_of(const graph_node *node) {
    return (double)graph_shape_elements(&node->shape);
}

static bool is_pointwise(const graph_node *node) {
    graph_class class = graph_opcode_class(node->opcode);
    return class == GRAPH_CLASS_ELEMENTWISE || class == GRAPH_CLASS_MOVEMENT;
}

static bool expands(const graph *g, const graph_node *node) {
    return node->opcode == GRAPH_DOT && node->dot->lhs_batch.count + 1 < node->shape.rank &&
           graph_combined_count(g, node) <= SHORT_SUM &&
           size_of(node) >=
               2 * MAX(size_of(graph_operand(g, node, 0)), size_of(graph_operand(g, node, 1)));
}

static bool reduces_rows(const graph *g, const graph_node *node) {
    return node->opcode == GRAPH_REDUCE && graph_combined_count(g, node) >= SHORTEST_ROW;
}

static void classify(sharing *self, graph_id id) {
    const graph *g = self->graph;
    const graph_node *node = &g->nodes[id];
    facts *own = &self->of[id];
    own->is_expanded = expands(g, node);
    own->is_statistic = reduces_rows(g, node);
    bool has_others = false;
    for (uint32_t i = 0; is_pointwise(node) && i < node->operand_count; i++) {
        const facts *theirs = &self->of[node->operands[i]];
        bool is_as_large = size_of(graph_operand(g, node, i)) == size_of(node);
        own->is_expanded |= theirs->is_expanded && is_as_large;
        own->is_statistic |= theirs->is_statistic && is_as_large;
        has_others |= !theirs->is_statistic && !graph_splat(g, node->operands[i], &(double){0});
    }
    own->is_statistic &= !has_others;
}

sharing *sharing_new(const graph *g, scratch_arena *memory) {
    sharing *self = SCRATCH_NEW(memory, sharing, 1);
    *self = (sharing){g, SCRATCH_NEW(memory, facts, g->node_count)};
    for (graph_id id = 0; id < g->node_count; id++)
        classify(self, id);
    return self;
}

bool sharing_is_expanded(const sharing *self, graph_id id) {
    return self->of[id].is_expanded;
}

graph_id sharing_turned_product(const graph *g, const graph_node *node) {
    if (node->opcode != GRAPH_TRANSPOSE)
        return GRAPH_NONE;
    graph_id id = node->operands[0];
    if (g->nodes[id].opcode == GRAPH_RESHAPE && g->nodes[id].user_count == 1)
        id = g->nodes[id].operands[0];
    bool multiplies = graph_opcode_class(g->nodes[id].opcode) == GRAPH_CLASS_CONTRACTION;
    return multiplies && g->nodes[id].user_count == 1 ? id : GRAPH_NONE;
}

/* The engines widen a float as they read it. */
static bool only_views(const graph *g, const graph_node *node) {
    if (sharing_turned_product(g, node) != GRAPH_NONE)
        return false;
    if (node->opcode == GRAPH_CONVERT)
        return node->shape.type == GRAPH_F32 &&
               graph_type_is_float(graph_operand(g, node, 0)->shape.type);
    return graph_opcode_class(node->opcode) == GRAPH_CLASS_MOVEMENT &&
           node->opcode != GRAPH_CONCATENATE;
}

static double own_work(const graph *g, const graph_node *node) {
    graph_class class = graph_opcode_class(node->opcode);
    if (class == GRAPH_CLASS_SOURCE || class == GRAPH_CLASS_MOVEMENT || only_views(g, node))
        return 0;
    if (class == GRAPH_CLASS_ELEMENTWISE || class == GRAPH_CLASS_INDEXED)
        return size_of(node);
    return expands(g, node) ? 2 * size_of(node) : DEAR;
}

/* A statistic counts as stored: it will be, if the node is computed again. */
static void weigh(sharing *self, graph_id id, const bool *stored) {
    const graph *g = self->graph;
    const graph_node *node = &g->nodes[id];
    facts *own = &self->of[id];
    own->work = own_work(g, node);
    own->source = node->opcode == GRAPH_IOTA ? SEVERAL : GRAPH_NONE;
    bool loads_as_much = false;
    for (uint32_t i = 0; i < node->operand_count; i++) {
        graph_id operand = node->operands[i];
        const facts *theirs = &self->of[operand];
        bool is_loaded = stored[operand] || node->opcode == GRAPH_DOT ||
                         (theirs->is_statistic && !theirs->is_cheap);
        graph_id source = is_loaded ? operand : theirs->source;
        if (source != GRAPH_NONE)
            own->source = own->source == GRAPH_NONE || own->source == source ? source : SEVERAL;
        if (!is_loaded && (i == 0 || operand != node->operands[0]))
            own->work = MIN(own->work + theirs->work, DEAR);
        loads_as_much |= is_loaded && size_of(&g->nodes[operand]) >= size_of(node);
    }
    int passes = own->is_expanded && !loads_as_much           ? EXPANDED_PASSES
                 : own->source < SEVERAL || own->is_statistic ? FUNCTION_PASSES
                                                              : USUAL_PASSES;
    own->is_cheap = only_views(g, node) ? true : own->work <= passes * size_of(node);
}

static void store_shared(sharing *self, const bool *pinned, const bool *cut, bool *stored) {
    const graph *g = self->graph;
    for (graph_id id = g->node_count; id-- > 0;) {
        const graph_node *node = &g->nodes[id];
        graph_id owner = GRAPH_NONE;
        for (uint32_t i = 0; i < node->user_count; i++) {
            graph_id theirs = self->of[node->users[i]].owner;
            owner = owner == GRAPH_NONE || owner == theirs ? theirs : SEVERAL;
        }
        stored[id] = pinned[id] || cut[id] || (owner == SEVERAL && !self->of[id].is_cheap);
        self->of[id].owner = stored[id] ? id : owner;
    }
}

void sharing_choose_stored(sharing *self, const bool *pinned, const bool *cut, bool *stored) {
    const graph *g = self->graph;
    for (graph_id id = 0; id < g->node_count; id++) {
        stored[id] = pinned[id] || cut[id];
        weigh(self, id, stored);
    }
    store_shared(self, pinned, cut, stored);
    for (graph_id id = 0; id < g->node_count; id++) {
        weigh(self, id, stored);
        stored[id] &= pinned[id] || cut[id] || !self->of[id].is_cheap;
    }
    store_shared(self, pinned, cut, stored);
}

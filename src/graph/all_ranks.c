#include "graph/all_ranks.h"

#include "graph/build/build.h"

typedef struct expansion {
    graph_build *b;
    const graph *g;
    graph_id *copies; /* by node, and then by rank */
} expansion;

static graph_id *copies_of(const expansion *e, graph_id id) {
    return e->copies + (size_t)id * (size_t)e->g->devices;
}

static void add_parameter(const expansion *e, graph_id id) {
    const graph_shape *block = &e->g->nodes[id].shape;
    const graph_sharding *sharding = e->g->shardings ? &e->g->shardings[id] : NULL;
    graph_shape whole = *block;
    for (int d = 0; sharding && d < whole.rank; d++)
        whole.dims[d] *= sharding->tiles.at[d];
    graph_id parameter = graph_build_parameter(e->b, &whole);
    for (int64_t rank = 0; rank < e->g->devices; rank++) {
        graph_id x = parameter;
        int64_t number = sharding ? sharding->blocks[rank] : 0;
        for (int d = whole.rank; sharding && d-- > 0; number /= sharding->tiles.at[d])
            x = graph_build_stretch(e->b, x, d, number % sharding->tiles.at[d] * block->dims[d],
                                    block->dims[d]);
        copies_of(e, id)[rank] = x;
    }
}

/* The blocks whose numbers begin with `number`, in the dimensions before `dimension`. */
static graph_id joined(const expansion *e, const graph_id *copies, const graph_sharding *sharding,
                       int dimension, int64_t number) {
    if (dimension == sharding->tiles.count) {
        int64_t rank = 0;
        while (rank < e->g->devices - 1 && sharding->blocks[rank] != number)
            rank++;
        return copies[rank];
    }
    int64_t tiles = sharding->tiles.at[dimension];
    graph_id *parts = GRAPH_NEW(e->b->context, graph_id, (size_t)tiles);
    for (int64_t i = 0; i < tiles; i++)
        parts[i] = joined(e, copies, sharding, dimension + 1, number * tiles + i);
    return graph_build_concatenate(e->b, parts, (uint32_t)tiles, dimension);
}

static graph_id combined(graph_build *b, const graph_node *node, const graph_id *parts,
                         size_t count) {
    graph_type type = node->shape.type;
    graph_type wide = graph_type_is_float(type) && type != GRAPH_F64 ? GRAPH_F32 : type;
    graph_id total = graph_build_convert(b, parts[0], wide);
    for (size_t i = 1; i < count; i++)
        total =
            graph_build_binary(b, node->combiner, total, graph_build_convert(b, parts[i], wide));
    return graph_build_convert(b, total, type);
}

static void add_group(const expansion *e, graph_id id, const int64_t *ranks, size_t size) {
    const graph_node *node = &e->g->nodes[id];
    const graph_id *sent = copies_of(e, node->operands[0]);
    bool splits = node->opcode == GRAPH_REDUCE_SCATTER || node->opcode == GRAPH_ALL_TO_ALL;
    bool reduces = node->opcode == GRAPH_REDUCE_SCATTER || node->opcode == GRAPH_ALL_REDUCE;
    int64_t piece = graph_shape_of(e->b, *sent)->dims[0] / (int64_t)size;
    graph_id *parts = GRAPH_NEW(e->b->context, graph_id, size);
    for (size_t place = 0; place < size; place++) {
        for (size_t i = 0; i < size; i++)
            parts[i] =
                splits ? graph_build_stretch(e->b, sent[ranks[i]], 0, (int64_t)place * piece, piece)
                       : sent[ranks[i]];
        graph_id result = reduces ? combined(e->b, node, parts, size)
                                  : graph_build_concatenate(e->b, parts, (uint32_t)size, 0);
        copies_of(e, id)[ranks[place]] = graph_build_reshape(e->b, result, &node->shape);
    }
}

/* A rank that a permute sends nothing gets zeros. One that is in no group is alone. */
static void add_collective(const expansion *e, graph_id id) {
    const graph_node *node = &e->g->nodes[id];
    const int64_t *ranks = node->collective.ranks;
    const graph_id *sent = copies_of(e, node->operands[0]);
    bool keeps_own = graph_same_shape(&node->shape, graph_shape_of(e->b, *sent)) &&
                     (node->opcode != GRAPH_COLLECTIVE_PERMUTE || !node->collective.rank_count);
    for (int64_t rank = 0; rank < e->g->devices; rank++)
        copies_of(e, id)[rank] = keeps_own ? sent[rank] : graph_build_splat(e->b, &node->shape, 0);
    for (size_t start = 0, end = 0; start < node->collective.rank_count; start = ++end) {
        while (ranks[end] >= 0)
            end++;
        if (node->opcode == GRAPH_COLLECTIVE_PERMUTE)
            copies_of(e, id)[ranks[end - 1]] = sent[ranks[start]];
        else
            add_group(e, id, ranks + start, end - start);
    }
}

static void add_copies(const expansion *e, graph_id id) {
    graph_node node = e->g->nodes[id];
    graph_id *operands = GRAPH_NEW(e->b->context, graph_id, node.operand_count + 1);
    node.operands = operands;
    node.user_count = 0;
    node.is_output = false;
    for (int64_t rank = 0; rank < e->g->devices; rank++) {
        for (uint32_t i = 0; i < node.operand_count; i++)
            operands[i] = copies_of(e, e->g->nodes[id].operands[i])[rank];
        copies_of(e, id)[rank] = graph_add(e->b, node);
    }
}

static graph *expand(graph_context *context, const graph *g) {
    graph_build b = {.context = context, .known = graph_map_new(context)};
    expansion e = {&b, g, GRAPH_NEW(context, graph_id, g->node_count * (size_t)g->devices)};
    for (graph_id id = 0; id < g->node_count; id++) {
        b.origin = g->nodes[id].origin;
        if (id < g->parameter_count)
            add_parameter(&e, id);
        else if (graph_opcode_class(g->nodes[id].opcode) == GRAPH_CLASS_COLLECTIVE)
            add_collective(&e, id);
        else
            add_copies(&e, id);
    }
    graph_id *outputs = GRAPH_NEW(context, graph_id, g->output_count);
    for (uint32_t i = 0; i < g->output_count; i++) {
        const graph_id *copies = copies_of(&e, g->outputs[i]);
        outputs[i] = g->shardings ? joined(&e, copies, &g->shardings[g->parameter_count + i], 0, 0)
                                  : *copies;
    }
    return graph_build_finish(&b, outputs, g->output_count);
}

static graph *expand_guarded(graph_context *context, const graph *g) {
    if (GUARD_TRIPPED(&context->guard))
        return NULL;
    return expand(context, g);
}

graph *graph_of_all_ranks(const graph *g, trn_error *error) {
    graph_context context = {.file = g->file, .guard.error = error};
    graph *all = expand_guarded(&context, g);
    graph_context_free(&context);
    return all;
}

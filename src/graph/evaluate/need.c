#include "graph/evaluate/need.h"

void need_open(const graph *g, need *needs, graph_id id, scratch_arena *memory) {
    const graph_shape *shape = &g->nodes[id].shape;
    for (int d = 0; d < shape->rank && !needs[id].is_needed; d++)
        needs[id].wanted[d] = SCRATCH_NEW(memory, bool, shape->dims[d]);
    needs[id].is_needed = true;
}

int64_t window_source(const graph_window *window, int64_t index, int64_t tap, int64_t size) {
    int64_t place = index * window->stride + tap * window->window_dilation - window->pad_low;
    bool is_real = place >= 0 && place % window->base_dilation == 0;
    return is_real && place / window->base_dilation < size ? place / window->base_dilation : -1;
}

int64_t movement_source(const graph *g, const graph_node *node, uint32_t which, int dim,
                        int64_t index) {
    int64_t size = graph_operand(g, node, which)->shape.dims[dim];
    graph_window window = {.stride = 1, .base_dilation = 1};
    if (node->opcode == GRAPH_REVERSE)
        return graph_dims_contain(&node->dimensions, dim) ? size - 1 - index : index;
    if (node->opcode == GRAPH_SLICE)
        return node->slice->start.at[dim] + index * node->slice->stride.at[dim];
    if (node->opcode == GRAPH_PAD) {
        window.pad_low = node->pad->low.at[dim];
        window.base_dilation = node->pad->interior.at[dim] + 1;
    } else if (node->dimensions.at[0] == dim) {
        for (uint32_t earlier = 0; earlier < which; earlier++)
            window.pad_low += graph_operand(g, node, earlier)->shape.dims[dim];
    }
    return window_source(&window, index, 0, size);
}

bool reshape_next_group(const graph_shape *result, const graph_shape *operand,
                        reshape_group *group) {
    *group = (reshape_group){group->end, group->end, group->operand_end, group->operand_end, 1};
    int64_t theirs = 1;
    if (group->end < result->rank)
        group->count = result->dims[group->end++];
    else if (group->operand_end < operand->rank)
        theirs = operand->dims[group->operand_end++];
    else
        return false;
    while (group->count != theirs) {
        if (group->count < theirs)
            group->count *= result->dims[group->end++];
        else
            theirs *= operand->dims[group->operand_end++];
    }
    return true;
}

graph_dims dot_free_dims(const graph *g, const graph_node *node, uint32_t which) {
    const graph_dot *dot = node->dot;
    graph_dims dims = {0};
    for (int d = 0; d < graph_operand(g, node, which)->shape.rank; d++) {
        if (!graph_dims_contain(which ? &dot->rhs_batch : &dot->lhs_batch, d) &&
            !graph_dims_contain(which ? &dot->rhs_contracting : &dot->lhs_contracting, d))
            dims.at[dims.count++] = d;
    }
    return dims;
}

/* A node and one of its operands. */
typedef struct use {
    const graph *g;
    const graph_node *node;
    uint32_t which;
    const graph_shape *shape; /* the operand's */
    need *result, *operand;
    bool is_set[GRAPH_MAX_RANK]; /* of the operand's dimensions; the others are wanted whole */
} use;

static void follow(use *u, int64_t dim, int64_t operand_dim) {
    u->is_set[operand_dim] = true;
    for (int64_t i = 0; i < u->node->shape.dims[dim]; i++)
        u->operand->wanted[operand_dim][i] |= u->result->wanted[dim][i];
}

static void widen(const graph_node *node, need *result, int dim) {
    memset(result->wanted[dim], true, (size_t)node->shape.dims[dim]);
}

static void follow_movement(use *u) {
    for (int d = 0; d < u->shape->rank; d++) {
        u->is_set[d] = true;
        bool any = false;
        for (int64_t i = 0; i < u->node->shape.dims[d]; i++) {
            int64_t source = movement_source(u->g, u->node, u->which, d, i);
            if (u->result->wanted[d][i] && source >= 0)
                any = u->operand->wanted[d][source] = true;
        }
        u->operand->wanted[d][0] |= !any; /* no array is empty */
    }
}

static void follow_reshape(use *u) {
    const graph_shape *shape = &u->node->shape;
    for (reshape_group group = {0}; reshape_next_group(shape, u->shape, &group);) {
        for (int64_t element = 0; element < group.count; element++) {
            bool is_wanted = true;
            for (int64_t d = group.end, rest = element; d-- > group.first; rest /= shape->dims[d])
                is_wanted &= u->result->wanted[d][rest % shape->dims[d]];
            for (int64_t d = group.operand_end, rest = element;
                 is_wanted && d-- > group.operand_first; rest /= u->shape->dims[d])
                u->operand->wanted[d][rest % u->shape->dims[d]] = u->is_set[d] = true;
        }
    }
}

static void follow_dot(use *u) {
    const graph_dims *batch = u->which ? &u->node->dot->rhs_batch : &u->node->dot->lhs_batch;
    graph_dims free_dims = dot_free_dims(u->g, u->node, u->which);
    int first_free = u->which ? u->node->shape.rank - free_dims.count : batch->count;
    for (int i = 0; i < batch->count; i++)
        follow(u, i, batch->at[i]);
    for (int i = 0; i < free_dims.count; i++)
        follow(u, first_free + i, free_dims.at[i]);
}

static void follow_convolution(use *u) {
    const graph_convolution *conv = u->node->convolution;
    widen(u->node, u->result, conv->output_feature);
    if (conv->batch_groups == 1)
        follow(u, conv->output_batch, conv->input_batch);
    for (int s = 0; s < conv->spatial_count; s++) {
        int dim = conv->output_spatial[s], theirs = conv->input_spatial[s];
        u->operand->wanted[theirs][0] = u->is_set[theirs] = true;
        for (int64_t i = 0; i < u->node->shape.dims[dim]; i++) {
            for (int64_t tap = 0; u->result->wanted[dim][i] && tap < conv->window[s].size; tap++) {
                int64_t source = window_source(&conv->window[s], i, tap, u->shape->dims[theirs]);
                if (source >= 0)
                    u->operand->wanted[theirs][source] = true;
            }
        }
    }
}

/* Windows, recurrences and top-ks are computed for whole lines. */
static void follow_lines(use *u) {
    static const graph_window none = {1, 1, 0, 0, 1, 1};
    for (int d = 0; d < u->shape->rank; d++) {
        if (u->node->opcode == GRAPH_REDUCE_WINDOW
                ? memcmp(&u->node->window[d], &none, sizeof none) == 0
                : d < u->shape->rank - 1)
            follow(u, d, d);
        else
            widen(u->node, u->result, d);
    }
}

static void follow_first_operand(use *u) {
    const graph_node *node = u->node;
    switch (node->opcode) {
    case GRAPH_BROADCAST:
        for (int d = 0; d < u->shape->rank; d++)
            follow(u, node->dimensions.at[d], d);
        break;
    case GRAPH_TRANSPOSE:
        for (int d = 0; d < u->shape->rank; d++)
            follow(u, d, node->dimensions.at[d]);
        break;
    case GRAPH_REDUCE:
        for (int d = 0, kept = 0; d < u->shape->rank; d++) {
            if (!graph_dims_contain(&node->dimensions, d))
                follow(u, kept++, d);
        }
        break;
    case GRAPH_RESHAPE:
        follow_reshape(u);
        break;
    case GRAPH_CONVOLUTION:
        follow_convolution(u);
        break;
    case GRAPH_SLICE:
    case GRAPH_REVERSE:
    case GRAPH_PAD:
        follow_movement(u);
        break;
    case GRAPH_REDUCE_WINDOW:
    case GRAPH_TOP_K_VALUES:
    case GRAPH_TOP_K_INDICES:
        follow_lines(u);
        break;
    case GRAPH_BARRIER:
    case GRAPH_DYNAMIC_UPDATE_SLICE:
    case GRAPH_SCATTER:
        for (int d = 0; d < u->shape->rank; d++)
            follow(u, d, d);
        break;
    default:
        break;
    }
}

static void follow_use(use *u) {
    bool recurs = u->node->opcode == GRAPH_RECURRENCE;
    if (graph_opcode_class(u->node->opcode) == GRAPH_CLASS_ELEMENTWISE ||
        (recurs && u->shape->rank < u->node->shape.rank)) {
        for (int d = 0; d < u->shape->rank; d++)
            follow(u, d, d);
    } else if (recurs) {
        follow_lines(u);
    } else if (u->node->opcode == GRAPH_CONCATENATE) {
        follow_movement(u);
    } else if (u->node->opcode == GRAPH_DOT) {
        follow_dot(u);
    } else if (u->which == 0) {
        follow_first_operand(u);
    }
    for (int d = 0; d < u->shape->rank; d++) {
        if (!u->is_set[d])
            widen(graph_operand(u->g, u->node, u->which), u->operand, d);
    }
}

void need_propagate(const graph *g, need *needs, scratch_arena *memory) {
    for (graph_id id = g->node_count; id-- > 0;) {
        const graph_node *node = &g->nodes[id];
        if (!needs[id].is_needed || needs[id].is_given)
            continue;
        for (uint32_t which = 0; which < graph_inputs_of(node); which++) {
            graph_id operand = node->operands[which];
            need_open(g, needs, operand, memory);
            follow_use(&(use){.g = g,
                              .node = node,
                              .which = which,
                              .shape = &g->nodes[operand].shape,
                              .result = &needs[id],
                              .operand = &needs[operand]});
        }
    }
}

/* Gives each kind of node a dimension for time. */
#include "graph/build/steps.h"

#include "graph/build/shorthand.h"

#include <math.h>

/* An array over all the steps is at most this long, in case it has to be stored. */
#define MOST_ELEMENTS 0x1p32

static bool is_known(const steps *s, graph_id id) {
    double number;
    return steps_vary(s, id) ? steps_value(s, id)->is_counted
                             : graph_splat(&s->b->graph, id, &number);
}

void steps_propagate(steps *s) {
    for (graph_id id = s->first; id < s->end; id++) {
        const graph_node *node = graph_node_of(s->b, id);
        step_value *value = steps_value(s, id);
        value->all = GRAPH_NONE;
        if (node->operand_count == 0)
            continue;
        value->is_counted =
            node->shape.rank == 0 && graph_opcode_class(node->opcode) == GRAPH_CLASS_ELEMENTWISE;
        for (uint32_t i = 0; i < node->operand_count; i++) {
            value->varies |= steps_vary(s, node->operands[i]);
            value->is_counted &= is_known(s, node->operands[i]);
        }
    }
}

static double number_of(const steps *s, graph_id id) {
    double number = NAN;
    if (steps_vary(s, id))
        return steps_value(s, id)->is_counted ? steps_value(s, id)->number : NAN;
    graph_splat(&s->b->graph, id, &number);
    return number;
}

double steps_number(steps *s, graph_id id, int64_t step) {
    for (graph_id at = s->first; at <= id && steps_vary(s, id); at++) {
        const graph_node *node = graph_node_of(s->b, at);
        step_value *value = steps_value(s, at);
        if (!value->varies || !value->is_counted)
            continue;
        double operands[3] = {0};
        for (uint32_t i = 0; i < node->operand_count; i++)
            operands[i] = number_of(s, node->operands[i]);
        value->number = node->operand_count ? graph_evaluate(&s->b->graph, node, operands)
                                            : value->start + value->stride * (double)step;
    }
    return number_of(s, id);
}

step_walk steps_walk(steps *s, const graph_node *node) {
    bool updates = node->opcode == GRAPH_DYNAMIC_UPDATE_SLICE;
    const graph_shape *array = graph_shape_of(s->b, node->operands[0]);
    const graph_shape *window = updates ? graph_shape_of(s->b, node->operands[1]) : &node->shape;
    int rank = array->rank;
    step_walk none = {.dimension = -1}, walk = none;
    walk.slice = (graph_slice){{.count = rank}, {.count = rank}, {.count = rank}};
    for (int d = 0; d < rank; d++) {
        graph_id start = node->operands[1 + updates + d];
        double least = steps_number(s, start, 0);
        int64_t size = window->dims[d];
        if (steps_vary(s, start)) {
            double stride = steps_number(s, start, 1) - least;
            if (walk.dimension >= 0 || size != 1 || fabs(stride) != 1)
                return none;
            for (int64_t step = 2; step < s->count; step++)
                if (steps_number(s, start, step) != least + stride * (double)step)
                    return none;
            walk.dimension = d;
            walk.is_reversed = stride < 0;
            size = s->count;
            least -= stride < 0 ? (double)size - 1 : 0;
        }
        if (!(least >= 0 && least + (double)size <= (double)array->dims[d]))
            return none;
        walk.slice.start.at[d] = (int64_t)least;
        walk.slice.limit.at[d] = (int64_t)least + size;
        walk.slice.stride.at[d] = 1;
    }
    return walk;
}

static graph_shape with_time(const steps *s, const graph_shape *shape) {
    graph_shape longer = *shape;
    graph_shape_append(s->b, &longer, s->count);
    return longer;
}

static graph_dims and_last(graph_dims dims, int64_t last) {
    dims.at[dims.count++] = last;
    return dims;
}

static bool has_room_for_time(const steps *s, const graph_shape *shape) {
    return shape->rank < GRAPH_MAX_RANK &&
           (double)graph_shape_elements(shape) * (double)s->count <= MOST_ELEMENTS;
}

graph_id steps_all(const steps *s, graph_id id) {
    if (steps_vary(s, id))
        return steps_value(s, id)->all;
    const graph_shape *shape = graph_shape_of(s->b, id);
    if (!has_room_for_time(s, shape))
        return GRAPH_NONE;
    graph_shape longer = with_time(s, shape);
    graph_dims own = graph_dims_others(&(graph_dims){0}, shape->rank);
    return graph_build_broadcast(s->b, id, &longer, &own);
}

static graph_id counter(const steps *s, const step_value *value, graph_type type) {
    graph_build *b = s->b;
    double last = value->start + value->stride * (double)(s->count - 1);
    graph_id times = graph_build_iota(b, &(graph_shape){type, 1, {s->count}}, 0);
    graph_id first = graph_build_splat_like(b, times, s->is_reversed ? last : value->start);
    graph_id moved = WITH(MULTIPLY, times, fabs(value->stride));
    return s->is_reversed == (value->stride < 0) ? BINARY(ADD, first, moved)
                                                 : BINARY(SUBTRACT, first, moved);
}

/* The scan instruction wants time along the rows, so the array is turned once, into HBM. */
static graph_id sliced_input(steps *s, const graph_node *node) {
    graph_build *b = s->b;
    step_walk walk = steps_walk(s, node);
    if (walk.dimension < 0 || steps_vary(s, node->operands[0]))
        return GRAPH_NONE;
    graph_id x = graph_build_slice(b, node->operands[0], &walk.slice);
    if (walk.is_reversed != s->is_reversed)
        x = graph_build_reverse(b, x, DIMS(walk.dimension));
    x = graph_build_move_dimension(b, x, walk.dimension, node->shape.rank - 1);
    graph_shape shape = with_time(s, &node->shape);
    return graph_build_reshape(b, graph_build_stored(b, x), &shape);
}

/* A matrix times a vector, both of which change: the tensor engine would reuse nothing. A product
 * of two such matrices is work enough for a step. */
static graph_id summed_products(const steps *s, const graph_node *node, const graph_id *all) {
    graph_build *b = s->b;
    const graph_dot *dot = node->dot;
    const graph_dims *batch[] = {&dot->lhs_batch, &dot->rhs_batch};
    const graph_dims *contracting[] = {&dot->lhs_contracting, &dot->rhs_contracting};
    int vector =
        graph_shape_of(b, node->operands[1])->rank == batch[1]->count + contracting[1]->count;
    const graph_shape *shape = graph_shape_of(b, all[!vector]);
    graph_dims places = {.count = batch[0]->count + contracting[0]->count};
    if (graph_shape_of(b, node->operands[vector])->rank != places.count ||
        !graph_type_is_float(shape->type) || shape->type == GRAPH_F64)
        return GRAPH_NONE;
    for (int i = 0; i < batch[0]->count; i++)
        places.at[batch[vector]->at[i]] = batch[!vector]->at[i];
    for (int i = 0; i < contracting[0]->count; i++)
        places.at[contracting[vector]->at[i]] = contracting[!vector]->at[i];
    places = and_last(places, shape->rank - 1);
    graph_id products = BINARY(MULTIPLY, CONVERT(F32, all[!vector]),
                               graph_build_broadcast(b, CONVERT(F32, all[vector]), shape, &places));
    graph_dims named = graph_dims_joined(*batch[!vector], contracting[!vector]);
    graph_dims own = graph_dims_others(&named, shape->rank);
    graph_dims order = graph_dims_joined(*batch[!vector], &own);
    graph_dims kept = graph_dims_others(contracting[!vector], shape->rank), turn = order;
    for (int i = 0; i < order.count; i++)
        for (int place = 0; place < kept.count; place++)
            turn.at[i] = kept.at[place] == order.at[i] ? place : turn.at[i];
    graph_id sums = graph_build_reduce(b, GRAPH_ADD, products, contracting[!vector]);
    return graph_build_convert(b, graph_build_transpose(b, sums, &turn), node->shape.type);
}

static graph_id contraction(const steps *s, const graph_node *node, const graph_id *all) {
    graph_build *b = s->b;
    if (!steps_vary(s, node->operands[0]))
        return graph_build_dot(b, node->operands[0], all[1], node->dot, node->shape.type);
    if (steps_vary(s, node->operands[1]))
        return summed_products(s, node, all);
    int time = graph_shape_of(b, node->operands[0])->rank - node->dot->lhs_contracting.count;
    graph_id product = graph_build_dot(b, all[0], node->operands[1], node->dot, node->shape.type);
    return graph_build_move_dimension(b, product, time, node->shape.rank);
}

static graph_id elementwise(graph_build *b, graph_node node, graph_id *all,
                            const graph_shape *shape) {
    for (uint32_t i = 0; i < node.operand_count; i++)
        all[i] = graph_build_squeeze(b, all[i]);
    node.operands = all;
    node.shape = graph_squeezed(shape);
    return graph_build_reshape(b, graph_add(b, node), shape);
}

/* `all` has the operands over all the steps. */
static graph_id from_operands(const steps *s, const graph_node *node, graph_id *all) {
    graph_build *b = s->b;
    graph_shape shape = with_time(s, &node->shape);
    graph_dims dims = {0};
    switch (node->opcode) {
    case GRAPH_RESHAPE:
        return graph_build_reshape(b, all[0], &shape);
    case GRAPH_BROADCAST:
        dims = and_last(node->dimensions, node->shape.rank);
        return graph_build_broadcast(b, all[0], &shape, &dims);
    case GRAPH_TRANSPOSE:
        dims = and_last(node->dimensions, node->shape.rank);
        return graph_build_transpose(b, all[0], &dims);
    case GRAPH_REVERSE:
        return graph_build_reverse(b, all[0], &node->dimensions);
    case GRAPH_SLICE:
        return graph_build_slice(b, all[0],
                                 &(graph_slice){and_last(node->slice->start, 0),
                                                and_last(node->slice->limit, s->count),
                                                and_last(node->slice->stride, 1)});
    case GRAPH_CONCATENATE:
        return graph_build_concatenate(b, all, node->operand_count, node->dimensions.at[0]);
    case GRAPH_REDUCE:
        return graph_build_reduce(b, node->combiner, all[0], &node->dimensions);
    case GRAPH_DOT:
        return contraction(s, node, all);
    default:
        return graph_opcode_class(node->opcode) == GRAPH_CLASS_ELEMENTWISE
                   ? elementwise(b, *node, all, &shape)
                   : GRAPH_NONE;
    }
}

static graph_id over_all_steps(steps *s, graph_id id) {
    const graph_node *node = graph_node_of(s->b, id);
    if (!has_room_for_time(s, &node->shape))
        return GRAPH_NONE;
    if (node->operand_count == 0)
        return steps_value(s, id)->is_counted ? counter(s, steps_value(s, id), node->shape.type)
                                              : GRAPH_NONE;
    if (node->opcode == GRAPH_DYNAMIC_SLICE)
        return sliced_input(s, node);
    graph_id *all = GRAPH_NEW(s->b->context, graph_id, node->operand_count);
    for (uint32_t i = 0; i < node->operand_count; i++) {
        graph_id operand = node->operands[i];
        bool stays = node->opcode == GRAPH_DOT && !steps_vary(s, operand);
        all[i] = stays ? operand : steps_all(s, operand);
        if (all[i] == GRAPH_NONE)
            return GRAPH_NONE;
    }
    return from_operands(s, node, all);
}

void steps_build(steps *s) {
    graph_origin outer = s->b->origin;
    for (graph_id id = s->first; id < s->end; id++) {
        step_value *value = steps_value(s, id);
        s->b->origin = graph_node_of(s->b, id)->origin;
        if (value->varies && value->all == GRAPH_NONE)
            value->all = over_all_steps(s, id);
    }
    s->b->origin = outer;
}

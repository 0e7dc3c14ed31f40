/* Each term becomes an array over just the axes that it depends on, in an order that follows from
 * the term alone. So a part that occurs twice, as the scores of a softmax do, is one node. */
#include "lift/formula.h"

#include "base/numeric.h"
#include "graph/build/shorthand.h"
#include "lift/functions.h"

enum { MOST_TAPS = 16 }; /* of a sliding window, along one axis */

typedef struct former {
    lift_viewer v;
    graph_build *b;
    const graph_id *tensors;
} former;

/* A term within the value's tree. */
typedef struct place {
    const lift_term *term;
    int leaf, reduction; /* the first numbers within it */
} place;

static place operand_of(place at, int which) {
    for (int i = 0; i < which; i++) {
        at.leaf += at.term->operands[i]->leaves;
        at.reduction += at.term->operands[i]->reductions;
    }
    at.term = at.term->operands[which];
    return at;
}

static void set_origin(const former *f, const lift_term *term) {
    const bir_program *program = f->v.l->program;
    f->v.l->source = lift_source_of(f->v.l, term);
    const bir_source *source = bir_source_at(program, f->v.l->source);
    f->b->origin.op_name = bir_string(program, source->label);
    f->b->origin.source_file = bir_string(program, source->file);
    f->b->origin.source_line = (int)source->line;
}

static graph_dims united(graph_build *b, graph_dims axes, const graph_dims *more) {
    for (int d = 0; d < more->count; d++)
        if (!graph_dims_contain(&axes, more->at[d]))
            graph_dims_append(b, &axes, more->at[d]);
    return axes;
}

static graph_dims bound_by(const former *f, place at) {
    graph_dims axes = {0};
    lift_span span = lift_span_of(f->v.value, at.reduction + at.term->reductions - 1);
    for (int axis = span.first; axis < span.end; axis++)
        if (f->v.value->axes[axis].count > 1)
            graph_dims_append(f->b, &axes, axis);
    return axes;
}

static lift_array build(const former *f, place at);

static graph_dims axes_of_all(const former *f, const lift_array *arrays, int count) {
    graph_dims axes = {0};
    for (int i = 0; i < count; i++)
        axes = arrays[i].axes.count > axes.count ? arrays[i].axes : axes;
    for (int i = 0; i < count; i++)
        axes = united(f->b, axes, &arrays[i].axes);
    return axes;
}

static lift_array elementwise(const former *f, const lift_term *term, const lift_array *operands) {
    graph_dims axes = axes_of_all(f, operands, term->operand_count);
    graph_id nodes[LIFT_MOST_OPERANDS] = {0};
    set_origin(f, term);
    for (int i = 0; i < term->operand_count; i++)
        nodes[i] = lift_align(&f->v, operands[i], &axes);
    return (lift_array){lift_build_elementwise(f->v.l, f->b, term, nodes), axes};
}

static lift_array reduced(const former *f, bir_alu op, lift_array x, const graph_dims *over) {
    graph_build *b = f->b;
    graph_dims all = united(b, x.axes, over), dimensions = {0}, kept = {0};
    for (int d = 0; d < all.count; d++) {
        bool goes = graph_dims_contain(over, all.at[d]);
        graph_dims_append(b, goes ? &dimensions : &kept, goes ? d : all.at[d]);
    }
    graph_id node = CONVERT(F32, lift_align(&f->v, x, &all));
    return (lift_array){graph_build_reduce(b, lift_opcode_of(op), node, &dimensions), kept};
}

static int dimension_of(const lift_array *array, int64_t axis) {
    for (int d = 0; d < array->axes.count; d++)
        if (array->axes.at[d] == axis)
            return d;
    return -1;
}

static bool has_own_axis(const lift_array *x, const lift_array *other) {
    for (int d = 0; d < x->axes.count; d++)
        if (dimension_of(other, x->axes.at[d]) < 0)
            return true;
    return false;
}

/* The sum of x * y over those of `over` that both have. The others are left in `over`. */
static lift_array contracted(const former *f, lift_array x, lift_array y, graph_dims *over) {
    graph_build *b = f->b;
    graph_dot dot = {0};
    graph_dims batch = {0}, rest = {0};
    for (int d = 0; d < x.axes.count; d++) {
        int other = dimension_of(&y, x.axes.at[d]);
        bool is_summed = graph_dims_contain(over, x.axes.at[d]);
        if (other < 0)
            continue;
        graph_dims_append(b, is_summed ? &dot.lhs_contracting : &dot.lhs_batch, d);
        graph_dims_append(b, is_summed ? &dot.rhs_contracting : &dot.rhs_batch, other);
        if (!is_summed)
            graph_dims_append(b, &batch, x.axes.at[d]);
    }
    for (int side = 0; side < 2; side++) {
        const lift_array *own = side ? &y : &x, *other = side ? &x : &y;
        for (int d = 0; d < own->axes.count; d++)
            if (dimension_of(other, own->axes.at[d]) < 0)
                graph_dims_append(b, &batch, own->axes.at[d]);
    }
    for (int d = 0; d < over->count; d++)
        if (dimension_of(&x, over->at[d]) < 0 || dimension_of(&y, over->at[d]) < 0)
            graph_dims_append(b, &rest, over->at[d]);
    *over = rest;
    graph_type type = graph_shape_of(b, x.node)->type;
    if (type != graph_shape_of(b, y.node)->type || !graph_type_is_float(type) ||
        dot.lhs_contracting.count == 0) {
        x.node = CONVERT(F32, x.node);
        y.node = CONVERT(F32, y.node);
    }
    return (lift_array){graph_build_dot(b, x.node, y.node, &dot, GRAPH_F32), batch};
}

/* An axis of the reduction that slides a window over one of its tensors, or -1. */
static int sliding_axis(const former *f, place at, const graph_dims *over) {
    const lift_axis *axes = f->v.value->axes;
    if (at.term->kind == LIFT_LOAD && !lift_is_nested(&f->v, at.leaf)) {
        int shortest = -1;
        for (const int64_t *axis = over->at; axis < over->at + over->count; axis++)
            if (axes[*axis].steps[at.leaf] && axes[*axis].count <= MOST_TAPS &&
                (shortest < 0 || axes[*axis].count < axes[shortest].count))
                shortest = (int)*axis;
        return shortest;
    }
    for (int i = 0, found; i < at.term->operand_count; i++)
        if ((found = sliding_axis(f, operand_of(at, i), over)) >= 0)
            return found;
    return -1;
}

/* Writes the reduction out along that axis. */
static lift_array tap_by_tap(const former *f, place at, int axis) {
    const lift_value *value = f->v.value;
    lift_term combining = {.kind = LIFT_ALU, .code = at.term->code, .operand_count = 2};
    combining.operands[0] = combining.operands[1] = at.term;
    lift_array pair[2] = {0};
    for (int64_t tap = 0; tap < value->axes[axis].count; tap++) {
        const int64_t *starts =
            lift_moved(f->v.l, value->term, value->starts, value->axes[axis].steps, tap);
        lift_value *one = lift_draft(f->v.l, value->term, starts, value->rank);
        one->rank = value->rank;
        memcpy(one->axes, value->axes, (size_t)value->rank * sizeof(lift_axis));
        one->axes[axis].count = 1;
        former inner = *f;
        inner.v.value = one;
        pair[tap > 0] = build(&inner, at);
        if (tap > 0)
            pair[0] = elementwise(f, lift_intern(f->v.l, combining), pair);
    }
    return pair[0];
}

static lift_array reduction(const former *f, place at) {
    place body = operand_of(at, 0);
    graph_dims over = bound_by(f, at);
    if (at.term->code == BIR_ALU_AVERAGE)
        lift_fail(f->v.l, "it uses what bn_stats gives, and not through bn_aggr");
    int sliding = sliding_axis(f, body, &over);
    if (sliding >= 0)
        return tap_by_tap(f, at, sliding);
    bool is_matmul = body.term->kind == LIFT_PRODUCT;
    lift_array x;
    if (at.term->code == BIR_ALU_ADD &&
        (is_matmul || lift_is(body.term, LIFT_ALU, BIR_ALU_MULTIPLY))) {
        lift_array factors[] = {build(f, operand_of(body, 0)), build(f, operand_of(body, 1))};
        set_origin(f, body.term);
        is_matmul |=
            has_own_axis(&factors[0], &factors[1]) && has_own_axis(&factors[1], &factors[0]);
        x = is_matmul ? contracted(f, factors[0], factors[1], &over)
                      : elementwise(f, body.term, factors);
    } else {
        x = build(f, body);
    }
    set_origin(f, at.term);
    return over.count ? reduced(f, at.term->code, x, &over) : x;
}

static lift_array scan(const former *f, place at) {
    graph_build *b = f->b;
    int position = operand_of(at, 3).leaf;
    graph_dims time = bound_by(f, at), along = lift_axes_of(&f->v, position), others = {0};
    lift_array parts[3];
    for (int i = 0; i < 3; i++)
        parts[i] = build(f, operand_of(at, i));
    set_origin(f, at.term);
    graph_dims all = axes_of_all(f, parts, 3);
    for (int d = 0; d < all.count; d++)
        if (all.at[d] != time.at[0])
            graph_dims_append(b, &others, all.at[d]);
    if (along.count > 1 || (along.count && (f->v.value->axes[along.at[0]].steps[position] != 1 ||
                                            graph_dims_contain(&all, along.at[0]))))
        lift_fail(f->v.l, "it picks from a scan in a way that a graph cannot");
    all = united(b, others, &time);
    graph_id whole =
        graph_build_recurrence(b, CONVERT(F32, lift_align(&f->v, parts[0], &all)),
                               CONVERT(F32, lift_align(&f->v, parts[1], &all)),
                               CONVERT(F32, lift_align(&f->v, parts[2], &others)), false);
    whole = graph_build_stretch(b, whole, others.count, f->v.value->starts[position],
                                along.count ? f->v.value->axes[along.at[0]].count : 1);
    all = united(b, others, &along);
    graph_shape shape = lift_shape_of(&f->v, &all, GRAPH_F32);
    return (lift_array){graph_build_reshape(b, whole, &shape), all};
}

static lift_array build(const former *f, place at) {
    const lift_term *term = at.term;
    set_origin(f, term);
    switch (term->kind) {
    case LIFT_CONSTANT:
        return (lift_array){
            graph_build_splat(f->b, &(graph_shape){.type = GRAPH_F32}, term->number), {0}};
    case LIFT_LOAD:
        return lift_load(&f->v, at.leaf, f->tensors[term->code]);
    case LIFT_INDEX:
        return lift_positions(&f->v, at.leaf);
    case LIFT_REDUCE:
        return reduction(f, at);
    case LIFT_SCAN:
        return scan(f, at);
    default:
        break;
    }
    lift_array operands[LIFT_MOST_OPERANDS] = {0};
    for (int i = 0; i < term->operand_count; i++)
        operands[i] = build(f, operand_of(at, i));
    return elementwise(f, term, operands);
}

lift_array lift_build_stored(const lift_viewer *v, const graph_id *tensors) {
    former f = {*v, v->b, tensors};
    return build(&f, operand_of(operand_of((place){v->value->term, 0, 0}, 0), 1));
}

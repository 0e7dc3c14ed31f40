/* A tensor that the kernel writes is one set of stores, or a few that lie side by side in each of
 * its rows. They must cover it exactly, so that no element is written twice. */
#include "lift/arrays.h"

#include "bir/element.h"
#include "graph/build/shorthand.h"
#include "lift/formula.h"
#include "lift/functions.h"

enum { MOST_PARTS = 16, POSITION = 0 /* the leaf of a set that says where its elements go */ };

typedef struct assembler {
    lifter *l;
    graph_build *b;
    lift_contents *stores;
    graph_id *nodes;  /* by tensor, once it is built */
    bool *is_started; /* by tensor */
} assembler;

static const char *name_of(const assembler *a, uint32_t tensor) {
    return bir_string(a->l->program, a->l->program->tensors.items[tensor].name);
}

static graph_shape shape_of(const assembler *a, const bir_tensor *tensor) {
    size_t rank;
    const int64_t *sizes = bir_list(a->l->program, tensor->shape, &rank);
    graph_shape shape = {.type = lift_type_of(a->l, tensor->dtype)};
    for (size_t d = 0; d < rank; d++)
        graph_shape_append(a->b, &shape, sizes[d]);
    return shape;
}

static void build_tensor(assembler *a, uint32_t id);

static void build_loaded(assembler *a, const lift_term *term) {
    if (term->kind == LIFT_LOAD)
        build_tensor(a, term->code);
    for (int i = term->kind == LIFT_STORE; i < term->operand_count; i++)
        build_loaded(a, term->operands[i]);
}

/* `rows` runs of `width` elements, `pitch` apart. */
typedef struct part {
    int64_t start, rows, width, pitch;
    graph_id node;
} part;

/* Its width is 0 if the set is of another form. */
static part build_part(assembler *a, const lift_value *set, graph_type type) {
    graph_build *b = a->b;
    build_loaded(a, set->term);
    lift_viewer v = {a->l, b, set};
    graph_dims axes = lift_axes_of(&v, POSITION);
    lift_span all = lift_span_of(set, set->term->reductions - 1);
    part p = {set->starts[POSITION], 1, 1, 0, GRAPH_NONE};
    for (int d = axes.count; d-- > 0;) {
        const lift_axis *axis = &set->axes[axes.at[d]];
        int64_t step = axis->steps[POSITION];
        if (p.rows == 1 && step != p.width)
            p.pitch = step;
        if (step != (p.pitch ? p.pitch * p.rows : p.width))
            return (part){0};
        *(p.pitch ? &p.rows : &p.width) *= axis->count;
    }
    if (axes.count != all.end - all.first)
        return (part){0};
    lift_array elements = lift_build_stored(&v, a->nodes);
    elements.node = graph_build_convert(b, elements.node, type);
    p.node = lift_align(&v, elements, &axes);
    return p;
}

static graph_id assemble(assembler *a, uint32_t id, const graph_shape *shape) {
    graph_build *b = a->b;
    lift_contents *sets = &a->stores[id];
    part parts[MOST_PARTS];
    graph_id nodes[MOST_PARTS];
    int64_t filled = 0, rows = 0;
    size_t count = sets->count <= MOST_PARTS ? sets->count : 0, placed = 0;
    for (size_t i = 0; i < count; i++)
        parts[i] = build_part(a, sets->items[i].value, shape->type);
    for (size_t i = 0; i < count;) {
        const part *p = &parts[i++];
        if (p->start != filled || p->width == 0 || (rows && p->rows != rows) ||
            (p->rows > 1 && p->rows * p->pitch != graph_shape_elements(shape)))
            continue;
        rows = p->rows;
        nodes[placed++] = RESHAPE(p->node, p->rows, p->width);
        filled += p->width;
        i = 0;
    }
    if (placed != sets->count || rows * filled != graph_shape_elements(shape)) {
        a->l->source = a->l->program->tensors.items[id].source;
        lift_fail(a->l, "no one formula gives each element of '%s' once", name_of(a, id));
    }
    return graph_build_reshape(b, graph_build_concatenate(b, nodes, (uint32_t)placed, 1), shape);
}

static void build_tensor(assembler *a, uint32_t id) {
    const bir_tensor *tensor = &a->l->program->tensors.items[id];
    if (a->nodes[id] != GRAPH_NONE)
        return;
    if (a->is_started[id])
        lift_fail(a->l, "'%s' is computed from itself", name_of(a, id));
    a->is_started[id] = true;
    graph_shape shape = shape_of(a, tensor);
    if (!tensor->contents) {
        a->nodes[id] = assemble(a, id, &shape);
        return;
    }
    size_t count = (size_t)graph_shape_elements(&shape);
    double *values = GRAPH_NEW(&a->l->context, double, count);
    bir_elements_decode(tensor->dtype, intern_bytes(&a->l->program->data, tensor->contents), count,
                        values);
    a->nodes[id] = graph_build_constant(a->b, &shape, values);
}

/* The parameter, or else the result, of that number; BIR_NONE if there are fewer. */
static uint32_t numbered(const bir_program *program, uint32_t number, bool is_input) {
    for (uint32_t id = 0; id < program->tensors.count; id++) {
        const bir_tensor *tensor = &program->tensors.items[id];
        if ((is_input ? tensor->input : tensor->output) == number)
            return id;
    }
    return BIR_NONE;
}

graph *lift_build_graph(lifter *l, lift_contents *tensors) {
    const bir_program *program = l->program;
    graph_context *context = &l->context;
    size_t count = program->tensors.count, output_count = 0;
    graph_build b = {.context = context, .known = graph_map_new(context)};
    b.graph.name = "kernel";
    b.origin = (graph_origin){"", "", "", "", .number = GRAPH_NONE};
    assembler a = {l, &b, tensors, GRAPH_NEW(context, graph_id, count),
                   GRAPH_NEW(context, bool, count)};
    for (uint32_t id = 0; id < count; id++) {
        a.nodes[id] = GRAPH_NONE;
        lift_settle_stores(l, &tensors[id]);
    }
    for (uint32_t number = 1, id; (id = numbered(program, number, true)) != BIR_NONE; number++) {
        graph_shape shape = shape_of(&a, &program->tensors.items[id]);
        b.origin.name = b.origin.op_name = name_of(&a, id);
        a.nodes[id] = graph_build_parameter(&b, &shape);
    }
    b.origin.name = "";
    graph_id *outputs = NULL;
    for (uint32_t id; (id = numbered(program, (uint32_t)output_count + 1, false)) != BIR_NONE;) {
        build_tensor(&a, id);
        GRAPH_PUSH(context, outputs, output_count, a.nodes[id]);
    }
    if (output_count == 0)
        lift_fail(l, "it has no result");
    return graph_build_finish(&b, outputs, output_count);
}

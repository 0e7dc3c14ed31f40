/* Makes one instruction of a loop that holds only one. From one iteration to the next each operand
 * stands still, moves along its rows, or moves on to the next rows; and each kind of instruction
 * has a few mixes of those that it can do at once. */
#include "bir/build.h"
#include "loop/bounds.h"
#include "loop/dependence.h"
#include "loop/kinds.h"
#include "loop/rewrites/rewrite.h"
#include "loop/tiles/tile.h"

/* Three free dims are what a DMA can walk. */
enum { MOST_RANK = 4, MOST_OPERANDS = 6, MOST_ELEMENTS = 1 << 14 };

typedef enum motion { STILL, COLUMNS, ROWS } motion;

typedef struct scheme {
    loop_kind kind;
    motion result, input, further_inputs, scalars;
} scheme;

static const scheme schemes[] = {
    {LOOP_TRANSFER, COLUMNS, COLUMNS, STILL, STILL},
    {LOOP_TRANSFER, ROWS, ROWS, STILL, STILL},
    {LOOP_DMA_TRANSPOSE, COLUMNS, COLUMNS, STILL, STILL},
    {LOOP_ELEMENTWISE, COLUMNS, COLUMNS, COLUMNS, STILL},
    {LOOP_ELEMENTWISE, ROWS, ROWS, ROWS, ROWS},
    {LOOP_COUNTING, COLUMNS, COLUMNS, STILL, STILL},
    {LOOP_SCAN, ROWS, ROWS, ROWS, ROWS},
    {LOOP_REDUCTION, COLUMNS, COLUMNS, STILL, STILL},
    {LOOP_REDUCTION, ROWS, ROWS, STILL, STILL},
    {LOOP_MATMUL, COLUMNS, COLUMNS, STILL, STILL},
    {LOOP_MATMUL, ROWS, STILL, COLUMNS, STILL},
    {LOOP_MATMUL, STILL, ROWS, ROWS, STILL},
    {LOOP_TRANSPOSE, COLUMNS, ROWS, STILL, STILL},
    {LOOP_TRANSPOSE, ROWS, COLUMNS, STILL, STILL},
};

typedef struct absorption {
    loop_tree *tree;
    loop_node *loop, *node;
    loop_kind kind;
    const linear *trips;
    loop_view views[MOST_OPERANDS]; /* of the one instruction */
    int64_t base_step;              /* of an iota or an affine select */
} absorption;

static bool is_fixed(const absorption *a, const linear *x) {
    int64_t slope;
    return linear_slope(x, loop_index_of(a->tree, a->loop), &slope) && slope == 0;
}

/* All the pieces together, if each but the last has `size`: `count` is that, or the least of that
 * and what is left. Else NULL. */
static const linear *joined_count(const absorption *a, const linear *count, int64_t size) {
    scratch_arena *memory = &a->tree->memory;
    const linear *full = linear_times(memory, a->trips, size);
    if (linear_is(count, size))
        return full;
    if (!linear_is_atom(count) || count->parts[0].atom->op != BIR_EXPR_MIN)
        return NULL;
    const linear_atom *least = count->parts[0].atom;
    const linear *left = linear_is(least->left, size) ? least->right : least->left;
    int64_t slope;
    if ((!linear_is(least->left, size) && !linear_is(least->right, size)) ||
        !linear_slope(left, loop_index_of(a->tree, a->loop), &slope) || slope != -size)
        return NULL;
    return linear_apply(memory, BIR_EXPR_MIN, full, left);
}

/* Lengthens a dim by the loop, which moves it by `distance`. */
static bool lengthen(const absorption *a, loop_dim *dim, int64_t distance) {
    if (dim->step <= 0 || distance <= 0 || distance % dim->step)
        return false;
    dim->count = joined_count(a, dim->count, distance / dim->step);
    return dim->count != NULL;
}

static bool move_along_rows(const absorption *a, loop_view *view, int64_t distance) {
    bool is_source = !loop_view_writes(view);
    bool keeps_dims = a->kind == LOOP_DMA_TRANSPOSE || (a->kind == LOOP_REDUCTION && is_source);
    if (distance == 0 && (!is_source || a->kind != LOOP_ELEMENTWISE))
        return false;
    if (!keeps_dims)
        *view = loop_view_joined(a->tree, *view);
    if (!is_fixed(a, view->dims[1].count))
        return !keeps_dims && view->rank == 2 && lengthen(a, &view->dims[1], distance);
    if (a->kind == LOOP_DMA_TRANSPOSE && view->rank > 2)
        return view->rank == 3 && lengthen(a, &view->dims[1], distance);
    if (view->rank > MOST_RANK)
        return false;
    memmove(view->dims + 2, view->dims + 1, (size_t)(view->rank++ - 1) * sizeof *view->dims);
    view->dims[1] = (loop_dim){distance, a->trips};
    if (!keeps_dims)
        *view = loop_view_joined(a->tree, *view);
    return view->rank <= MOST_RANK &&
           (view->rank == 2 || (a->kind != LOOP_MATMUL && a->kind != LOOP_TRANSPOSE));
}

static bool move(const absorption *a, loop_view *view, motion how) {
    int64_t rows, columns;
    if (!loop_view_slopes(a->tree, view, a->loop, &rows, &columns))
        return false;
    bool in_hbm = loop_tensor(a->tree, view->tensor)->space == BIR_DRAM;
    if (how == STILL ? rows || columns : how == COLUMNS ? rows : columns && !in_hbm)
        return false;
    if (how == ROWS && in_hbm && linear_is(view->dims[0].count, 1) &&
        (columns || !loop_view_writes(view)))
        view->dims[0] = (loop_dim){columns, a->trips};
    else if (how == ROWS ? !lengthen(a, &view->dims[0], in_hbm ? columns : rows)
                         : how == COLUMNS && !move_along_rows(a, view, columns))
        return false;
    for (int d = 0; d < view->rank; d++) {
        bool was_lengthened = how == ROWS ? d == 0 : how == COLUMNS && d == 1;
        if (!was_lengthened && !is_fixed(a, view->dims[d].count))
            return false;
    }
    return true;
}

/* A matmul that starts a sum forgets which elements of its bank were written, so sums that take
 * turns must keep to banks of their own. */
static bool fits_a_bank(const absorption *a, const loop_view *view) {
    scratch_arena *memory = &a->tree->memory;
    const linear *span =
        linear_add(memory, loop_view_last(a->tree, view), loop_view_first(a->tree, view), -1);
    loop_tile tile;
    if (!linear_is_at_most(memory, span, TARGET_PSUM_BANK_BYTES / sizeof(float) - 1) ||
        !loop_tile_at(a->tree, a->node, view->operand, &tile))
        return false;
    LOOP_FOREACH_VIEW(other, &tile) {
        if (other->node != a->node && bir_class_of(&other->node->instr) == BIR_IS_MATMUL &&
            loop_reads(a->tree, other->node, other->operand) &&
            (loop_view_elements(a->tree, other)->high < loop_view_elements(a->tree, view)->high ||
             other->dims[0].count->high < view->dims[0].count->high))
            return false;
    }
    return true;
}

static bool fits_the_engine(const absorption *a, const loop_view *view) {
    bir_space space = loop_tensor(a->tree, view->tensor)->space;
    return loop_view_elements(a->tree, view)->high <= MOST_ELEMENTS &&
           (space != BIR_PSUM || fits_a_bank(a, view));
}

static bool moves_number(absorption *a, const bir_operand *operand) {
    if (operand->kind != BIR_EXPRESSION)
        return operand->kind == BIR_IMMEDIATE;
    const linear *value = loop_value(a->tree, a->node, operand->expr);
    bool is_base = operand == loop_ins(a->node) + (a->node->instr.opcode != BIR_OP_IOTA);
    return a->kind == LOOP_COUNTING && is_base
               ? linear_slope(value, loop_index_of(a->tree, a->loop), &a->base_step)
               : is_fixed(a, value);
}

static bool follows(absorption *a, const scheme *way) {
    LOOP_FOREACH_OPERAND (operand, a->node) {
        loop_view *view = &a->views[operand - a->node->operands];
        motion how = loop_is_scalar(a->tree, a->node, operand) ? way->scalars
                     : operand == a->node->operands            ? way->result
                     : operand == loop_ins(a->node)            ? way->input
                                                               : way->further_inputs;
        if (operand->kind != BIR_ACCESS ? !moves_number(a, operand)
                                        : !loop_view_of(a->tree, a->node, operand, view) ||
                                              !move(a, view, how) || !fits_the_engine(a, view))
            return false;
    }
    if (way->result == STILL)
        return loop_reads(a->tree, a->node, a->node->operands);
    return loop_is_parallel(a->tree, a->loop);
}

/* An iota's pattern and a reduction's axes must be able to take one more dim. */
static bool takes_a_dim(const absorption *a) {
    const bir_attrs *attrs = loop_attrs(a->tree, a->node);
    size_t numbers;
    bir_list(a->tree->program, attrs->list, &numbers);
    switch (a->kind) {
    case LOOP_COUNTING:
        return a->trips->count == 0 && numbers / 2 < MOST_RANK - 1;
    case LOOP_REDUCTION:
        return attrs->axis - BIR_AXIS_X + 1 <
               bir_pattern_of(a->tree->program, loop_ins(a->node))->rank;
    case LOOP_TRANSFER:
        return bir_pattern_of(a->tree->program, a->node->operands)->partitions ==
               bir_pattern_of(a->tree->program, loop_ins(a->node))->partitions;
    default:
        return true;
    }
}

/* Of total = total op term, with one term in each partition: which input is the term, from 1. */
static int summed_term(absorption *a) {
    loop_node *node = a->node;
    bir_alu op = loop_attrs(a->tree, node)->op0;
    if (node->instr.opcode != BIR_OP_TENSOR_TENSOR || node->instr.out_count != 1 ||
        node->operands->dtype != BIR_FLOAT32 ||
        bir_pattern_of(a->tree->program, node->operands)->elements != 1 ||
        (op != BIR_ALU_ADD && op != BIR_ALU_MULTIPLY && op != BIR_ALU_MAX && op != BIR_ALU_MIN))
        return 0;
    for (int term = 1; term <= 2; term++) {
        if (node->operands[term].tensor != node->operands->tensor &&
            loop_operands_equal(a->tree, node, node->operands, node, &node->operands[3 - term]) &&
            loop_view_of(a->tree, node, node->operands, &a->views[0]) &&
            loop_view_of(a->tree, node, &node->operands[term], &a->views[term]) &&
            move(a, &a->views[0], STILL) && move(a, &a->views[term], COLUMNS) &&
            fits_the_engine(a, &a->views[term]))
            return term;
    }
    return 0;
}

static bool start(loop_tree *tree, loop_node *loop, absorption *a) {
    loop_node *node = loop->first;
    *a = (absorption){tree, loop, node, LOOP_OTHER, .trips = loop_trip_value(tree, loop)};
    if (!node || node->next || !loop_is_work(node))
        return false;
    a->kind = loop_kind_of(tree, node);
    return a->kind != LOOP_OTHER && bir_operand_count(&node->instr) <= MOST_OPERANDS &&
           is_fixed(a, loop_value(tree, node, node->instr.predicate)) && takes_a_dim(a) &&
           linear_is_at_least(&tree->memory, a->trips, 1);
}

static const scheme *find_scheme(absorption *a) {
    for (const scheme *way = schemes; way < schemes + COUNT_OF(schemes); way++) {
        if (way->kind == a->kind && follows(a, way))
            return way;
    }
    return NULL;
}

static const char *obstacle(loop_tree *tree, loop_request at) {
    absorption a;
    if (!start(tree, at.node, &a))
        return "its body is not one instruction that can grow";
    return find_scheme(&a) || summed_term(&a) ? NULL : "no one instruction covers its iterations";
}

static void count_the_loop(const absorption *a) {
    bir_attrs attrs = *loop_attrs(a->tree, a->node);
    size_t count;
    const int64_t *old = bir_list(a->tree->program, attrs.list, &count);
    int64_t pairs[2 * MOST_RANK] = {a->base_step, a->trips->constant};
    memcpy(pairs + 2, old, count * sizeof *old);
    attrs.list = bir_add_list(a->tree->program, pairs, count + 2);
    loop_set_attrs(a->tree, a->node, attrs);
}

static void reduce_terms(absorption *a) {
    int term = summed_term(a);
    loop_view part =
        loop_temporary(a->tree, a->node, &a->views[0], "_part", BIR_FLOAT32, &linear_one);
    bir_operand sum = loop_view_operand(a->tree, &part);
    loop_add_before(a->tree, a->node,
                    (loop_operation){BIR_OP_TENSOR_REDUCE,
                                     {.op0 = loop_attrs(a->tree, a->node)->op0},
                                     1,
                                     {sum, loop_view_operand(a->tree, &a->views[term])}});
    a->node->operands[term] = sum;
    loop_note_accuracy(a->tree, LOOP_ROUNDS_OTHERWISE);
}

static void apply(loop_tree *tree, loop_request at) {
    absorption a;
    start(tree, at.node, &a);
    const scheme *way = find_scheme(&a);
    LOOP_FOREACH_OPERAND (operand, a.node) {
        if (way && operand->kind == BIR_ACCESS)
            loop_view_store(tree, &a.views[operand - a.node->operands]);
    }
    if (!way)
        reduce_terms(&a);
    else if (way->result == STILL)
        loop_note_accuracy(tree, LOOP_ROUNDS_OTHERWISE);
    else if (a.kind == LOOP_COUNTING)
        count_the_loop(&a);
    loop_unwrap(tree, at.node);
}

const loop_rewrite loop_absorb = {.name = "absorb", .obstacle = obstacle, .apply = apply};

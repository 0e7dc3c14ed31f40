/* Makes a scan of a loop that steps through state = (state op a) op b, with one element of each
 * partition at a time. It is asked at the instruction that writes the state. */
#include "loop/bounds.h"
#include "loop/rewrites/distribute.h"
#include "loop/rewrites/producer.h"
#include "loop/rewrites/rewrite.h"
#include "loop/rewrites/words.h"

typedef struct recurrence {
    loop_node *loop, *first, *update;
    loop_view state, previous;
    int64_t step; /* by which the state's place moves on; mostly 0 */
    bir_alu ops[2];
    bir_operand terms[2];
} recurrence;

static bool commutes(bir_alu op) {
    return op == BIR_ALU_ADD || op == BIR_ALU_MULTIPLY || op == BIR_ALU_MAX || op == BIR_ALU_MIN;
}

static bool is_arithmetic(const loop_tree *tree, const loop_node *node) {
    const bir_attrs *attrs = loop_attrs(tree, node);
    return node->instr.out_count == 1 && !node->instr.predicate &&
           loop_kind_of(tree, node) == LOOP_ELEMENTWISE &&
           (node->instr.opcode == BIR_OP_TENSOR_TENSOR ||
            node->instr.opcode == BIR_OP_TENSOR_SCALAR_PTR) &&
           node->operands->dtype == BIR_FLOAT32 && commutes(attrs->op0) &&
           (node->instr.in_count == 2 || commutes(attrs->op1));
}

/* Takes the first step from `node`, if one of its first two inputs is the state before. */
static bool reads_previous(loop_tree *tree, loop_node *node, recurrence *r) {
    for (int side = 0; side < 2; side++) {
        loop_view read;
        if (loop_view_of(tree, node, &loop_ins(node)[side], &read) &&
            loop_views_equal(tree, &read, &r->previous)) {
            r->first = node;
            r->ops[0] = loop_attrs(tree, node)->op0;
            r->terms[0] = loop_ins(node)[!side];
            return true;
        }
    }
    return false;
}

static bool find_steps(loop_tree *tree, recurrence *r) {
    loop_node *node = r->update;
    const bir_attrs *attrs = loop_attrs(tree, node);
    if (reads_previous(tree, node, r)) {
        bool has_two = node->instr.in_count == 3;
        r->ops[1] = has_two ? attrs->op1 : r->ops[0];
        r->terms[1] = has_two ? loop_ins(node)[2] : r->terms[0];
        r->ops[0] = has_two ? r->ops[0] : BIR_ALU_MULTIPLY;
        r->terms[0] = has_two ? r->terms[0] : bir_immediate(1);
        return true;
    }
    for (int side = 0; side < 2 && node->instr.in_count == 2; side++) {
        loop_node *first = loop_private_producer(tree, node, &loop_ins(node)[side]);
        if (first && is_arithmetic(tree, first) && first->instr.in_count == 2 &&
            reads_previous(tree, first, r)) {
            r->ops[1] = attrs->op0;
            r->terms[1] = loop_ins(node)[!side];
            return true;
        }
    }
    return false;
}

/* Whether the term is known before the scan starts, and moves evenly. */
static bool is_ready(loop_tree *tree, const recurrence *r, bir_operand term) {
    loop_view view;
    loop_tile tile;
    int64_t rows, columns;
    if (term.kind != BIR_ACCESS)
        return term.kind == BIR_IMMEDIATE;
    /* A scan in place reads each element just before it replaces it. */
    if (r->step && loop_view_of(tree, r->update, &term, &view) &&
        loop_views_equal(tree, &view, &r->state))
        return bir_is_in(tree->program, &term, BIR_SBUF);
    const loop_node *declaration = loop_declaration_of(r->update, term.tensor);
    for (const loop_node *later = r->update; later; later = later->next) {
        if (loop_overwrites(later, term.tensor))
            return false;
    }
    return bir_is_in(tree->program, &term, BIR_SBUF) && loop_is_float(&term) &&
           loop_view_of(tree, r->update, &term, &view) &&
           loop_view_slopes(tree, &view, r->loop, &rows, &columns) && !rows &&
           (declaration->parent != r->loop || loop_tile_at(tree, r->update, &term, &tile));
}

/* Anything else in the loop may only read the new state. */
static bool is_only_read_after(loop_tree *tree, const recurrence *r) {
    LOOP_FOREACH_INSIDE (node, r->loop) {
        LOOP_FOREACH_OPERAND (operand, node) {
            loop_view view;
            if (node == r->first || node == r->update || operand->kind != BIR_ACCESS ||
                operand->tensor != r->state.tensor)
                continue;
            if (loop_writes(node, operand) || !loop_view_of(tree, node, operand, &view) ||
                !loop_precedes(r->update, loop_statement_in(r->loop, node)) ||
                !linear_equal(view.column, r->state.column) ||
                !linear_equal(view.row, r->state.row) || view.dtype != r->state.dtype ||
                !linear_equal(loop_view_first(tree, &view), loop_view_last(tree, &view)))
                return false;
        }
    }
    return true;
}

static bool find_recurrence(loop_tree *tree, loop_node *node, recurrence *r) {
    *r = (recurrence){.loop = node->parent, .update = node};
    int64_t rows;
    if (!loop_is_counted(r->loop) || !is_arithmetic(tree, node) ||
        bir_pattern_of(tree->program, node->operands)->elements != 1 ||
        loop_trips(tree, r->loop) < 2 || r->loop->instr.predicate ||
        !loop_view_of(tree, node, node->operands, &r->state) ||
        !loop_view_slopes(tree, &r->state, r->loop, &rows, &r->step) || rows || r->step < 0 ||
        !linear_slope(r->state.dims[0].count, loop_index_of(tree, r->loop), &rows) || rows ||
        loop_declaration_of(node, r->state.tensor)->parent == r->loop)
        return false;
    r->previous = r->state;
    r->previous.column = linear_plus(&tree->memory, r->state.column, -r->step);
    return find_steps(tree, r) && is_ready(tree, r, r->terms[0]) &&
           is_ready(tree, r, r->terms[1]) && is_only_read_after(tree, r);
}

/* With the first step next to the second, it asks whether the loop can be cut before them. */
static const char *obstacle(loop_tree *tree, loop_request at) {
    recurrence r;
    if (!find_recurrence(tree, at.node, &r))
        return "it is no step of a linear recurrence";
    loop_node *place = r.first->next;
    if (r.first != r.update)
        loop_move_before(r.first, r.update);
    const char *found = loop_skip_declarations(r.loop->first) == r.first
                            ? NULL
                            : loop_distribution_obstacle(tree, r.first);
    if (r.first != r.update)
        loop_move_before(r.first, place);
    return found;
}

/* A view of each iteration as one of all, in the loop's first. */
static bir_operand of_all_iterations(loop_tree *tree, const recurrence *r, loop_view view) {
    int64_t rows, columns;
    loop_view_slopes(tree, &view, r->loop, &rows, &columns);
    view.column =
        linear_add(&tree->memory, view.column, loop_scope(tree, r->loop)->index, -columns);
    view.rank = 2;
    view.dims[1] = (loop_dim){columns, loop_trip_value(tree, r->loop)};
    return loop_view_operand(tree, &view);
}

static bir_operand all_terms(loop_tree *tree, const recurrence *r, bir_operand term) {
    loop_view view;
    if (loop_view_of(tree, r->update, &term, &view))
        return of_all_iterations(tree, r, view);
    view = loop_temporary(tree, r->loop, &r->state, "_constant", BIR_FLOAT32,
                          loop_trip_value(tree, r->loop));
    bir_operand filled = loop_view_operand(tree, &view);
    loop_add_before(tree, r->loop,
                    (loop_operation){BIR_OP_MEMSET, LOOP_NO_ATTRS, 1, {filled, term}});
    return filled;
}

/* Where the state has one place, the scan writes a history, which the loop then reads. */
static bir_operand keep_history(loop_tree *tree, const recurrence *r) {
    const linear *trips = loop_trip_value(tree, r->loop);
    loop_view history = loop_temporary(tree, r->loop, &r->state, "_history", BIR_FLOAT32, trips);
    LOOP_FOREACH_INSIDE (node, r->loop) {
        LOOP_FOREACH_OPERAND (operand, node) {
            loop_view view;
            if (!loop_view_of(tree, node, operand, &view) || view.tensor != r->state.tensor)
                continue;
            view.tensor = history.tensor;
            view.column = loop_scope(tree, r->loop)->index;
            loop_view_store(tree, &view);
        }
    }
    loop_view last = history;
    last.column = linear_plus(&tree->memory, trips, -1);
    last.dims[1].count = &linear_one;
    bir_operand state = loop_view_operand(tree, &r->state);
    loop_add_after(
        tree, r->loop,
        (loop_operation){
            BIR_OP_TENSOR_COPY, LOOP_NO_ATTRS, 1, {state, loop_view_operand(tree, &last)}});
    return loop_view_operand(tree, &history);
}

static void apply(loop_tree *tree, loop_request at) {
    recurrence r;
    find_recurrence(tree, at.node, &r);
    if (r.first != r.update)
        loop_move_before(r.first, r.update);
    if (loop_skip_declarations(r.loop->first) != r.first)
        loop_distribute_before(tree, r.first, NULL);
    find_recurrence(tree, at.node, &r);
    loop_view initial = r.previous;
    initial.column =
        linear_add(&tree->memory, initial.column, loop_scope(tree, r.loop)->index, -r.step);
    loop_operation scan = {BIR_OP_TENSOR_SCALAR_PTR,
                           {.op0 = r.ops[0], .op1 = r.ops[1], .is_tensor_tensor_scan = true},
                           .in_count = 3};
    scan.operands[1] = all_terms(tree, &r, r.terms[0]);
    scan.operands[2] = loop_view_operand(tree, &initial);
    scan.operands[3] = all_terms(tree, &r, r.terms[1]);
    scan.operands[0] = r.step ? of_all_iterations(tree, &r, r.state) : keep_history(tree, &r);
    loop_add_before(tree, r.loop, scan)->instr.source = r.update->instr.source;
    loop_remove(r.first);
    loop_remove(r.update);
    loop_note_accuracy(tree, LOOP_ROUNDS_OTHERWISE);
}

static uint32_t describe(loop_tree *tree, loop_request at, buffer *text) {
    buffer_format(text, "Compute %s for all of %s with one tensor_tensor_scan.",
                  loop_tensor_words(tree, at.node->operands->tensor),
                  loop_body_words(tree, at.node->parent));
    return at.node->instr.source;
}

const loop_rewrite loop_recurrence = {.name = "recurrence",
                                      .site = LOOP_AT_INSTRUCTION,
                                      .obstacle = obstacle,
                                      .apply = apply,
                                      .describe = describe};

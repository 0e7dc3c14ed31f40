/* Where two cores run the same program, gives each one half of every outermost loop whose
 * iterations are independent and leave their results in HBM. The cores meet before either goes on
 * to use those. It is asked at the first core's function. */
#include "bir/build.h"
#include "loop/dependence.h"
#include "loop/kinds.h"
#include "loop/rewrites/rewrite.h"
#include "loop/rewrites/words.h"
#include "loop/tiles/tile.h"

/* Which tensor and loop of the second core stands for each of the first, plus one. */
typedef struct twins {
    const bir_program *program;
    uint32_t *tensors, *loops;
} twins;

static bool same_expression(const twins *t, bir_expr a, bir_expr b) {
    const bir_expr_node *x = bir_expr_at(t->program, a), *y = bir_expr_at(t->program, b);
    if (x->op != y->op || x->op == BIR_EXPR_RUNTIME)
        return false;
    if (x->op == BIR_EXPR_INDEX)
        return t->loops[x->value] == y->value + 1;
    return x->op == BIR_EXPR_CONST
               ? x->value == y->value
               : same_expression(t, x->left, y->left) && same_expression(t, x->right, y->right);
}

static bool same_tensor(const twins *t, uint32_t a, uint32_t b) {
    const bir_tensor *x = &t->program->tensors.items[a], *y = &t->program->tensors.items[b];
    if (!t->tensors[a] && (a == b || (!x->input && !x->output && !y->input && !y->output &&
                                      x->contents == y->contents && x->space == y->space &&
                                      x->partition_bytes == y->partition_bytes)))
        t->tensors[a] = b + 1;
    return t->tensors[a] == b + 1;
}

static bool same_operand(const twins *t, const bir_operand *a, const bir_operand *b) {
    if (a->kind != b->kind || a->dtype != b->dtype)
        return false;
    if (a->kind != BIR_ACCESS)
        return a->kind == BIR_EXPRESSION ? same_expression(t, a->expr, b->expr)
                                         : a->value == b->value;
    const bir_pattern *x = bir_pattern_of(t->program, a), *y = bir_pattern_of(t->program, b);
    bool same = same_tensor(t, a->tensor, b->tensor) && a->offset == b->offset &&
                x->rank == y->rank && x->index_kind == y->index_kind &&
                x->index_step == y->index_step &&
                same_expression(t, x->offset_expr, y->offset_expr);
    for (int d = 0; same && d < x->rank; d++)
        same = x->dims[d].step == y->dims[d].step && x->dims[d].count == y->dims[d].count &&
               same_expression(t, x->dims[d].count_expr, y->dims[d].count_expr);
    return same;
}

static bool same_body(loop_tree *tree, const twins *t, const loop_node *first,
                      const loop_node *second) {
    t->loops[first->block] = second->block + 1;
    const loop_node *a = first->first, *b = second->first;
    for (; a && b; a = a->next, b = b->next) {
        bool same = loop_is_pure(tree, a) && a->instr.opcode == b->instr.opcode &&
                    bir_operand_count(&a->instr) == bir_operand_count(&b->instr) &&
                    same_expression(t, a->instr.predicate, b->instr.predicate) &&
                    (loop_is_body(a) ? same_expression(t, loop_block(tree, a)->upper,
                                                       loop_block(tree, b)->upper) &&
                                           same_body(tree, t, a, b)
                                     : a->instr.attrs == b->instr.attrs);
        for (uint32_t i = 0; same && i < bir_operand_count(&a->instr); i++)
            same = same_operand(t, &a->operands[i], &b->operands[i]);
        if (!same)
            return false;
    }
    return !a && !b;
}

static bool run_the_same(loop_tree *tree, const loop_node *function, twins *t) {
    const bir_program *program = tree->program;
    *t = (twins){program, SCRATCH_NEW(&tree->memory, uint32_t, program->tensors.count),
                 SCRATCH_NEW(&tree->memory, uint32_t, program->blocks.count)};
    return !function->previous && function->next && !function->next->next &&
           same_body(tree, t, function, function->next);
}

/* Whether the loop writes the tensor, and it outlives the loop. */
static bool is_result_of(const loop_node *loop, const loop_node *node, const bir_operand *operand) {
    return loop_is_work(node) && loop_writes(node, operand) && operand->kind == BIR_ACCESS &&
           !loop_holds(loop, loop_declaration_of(node, operand->tensor));
}

/* What both cores do must not write where only one of them does. */
static bool may_stay_shared(loop_tree *tree, loop_node *loop) {
    LOOP_FOREACH_INSIDE (node, loop) {
        LOOP_FOREACH_OPERAND (operand, node) {
            if (!is_result_of(loop, node, operand))
                continue;
            if (!bir_is_in(tree->program, operand, BIR_DRAM))
                return false;
            for (loop_node *other = loop->parent->first; other; other = other->next) {
                if (!other->mark && loop_overwrites(other, operand->tensor) &&
                    (!bir_tensor_of(tree->program, operand)->output ||
                     loop_may_depend(tree, other, loop, NULL, 0)))
                    return false;
            }
        }
    }
    return true;
}

/* Marks the loops to share, and returns the first. */
static loop_node *mark_shared(loop_tree *tree, const loop_node *function) {
    for (loop_node *node = function->first; node; node = node->next)
        node->mark =
            loop_is_counted(node) && loop_trips(tree, node) > 1 && loop_is_parallel(tree, node);
    for (loop_node *node = function->first; node;) {
        bool is_struck = node->mark && !may_stay_shared(tree, node);
        node->mark = node->mark && !is_struck;
        node = is_struck ? function->first : node->next;
    }
    loop_node *first = function->first;
    while (first && !first->mark)
        first = first->next;
    return first;
}

static const char *obstacle(loop_tree *tree, loop_request at) {
    twins t;
    if (!run_the_same(tree, at.node, &t))
        return "it does not run the same program on two cores";
    return mark_shared(tree, at.node) ? NULL
                                      : "no outermost loop has independent iterations that leave "
                                        "their results in HBM";
}

static void take_half(loop_tree *tree, loop_node *loop, bool is_second) {
    bir_program *program = tree->program;
    int64_t trips = loop_trips(tree, loop), first = ceil_div(trips, 2);
    loop_set_trips(tree, loop, bir_expr_const(program, is_second ? trips - first : first));
    if (is_second)
        loop_substitute(
            tree, loop, loop,
            bir_expr_with(program, BIR_EXPR_ADD, bir_expr_index(program, loop->block), first));
}

/* Whether the statement needs the other core to be done with an earlier one, for this tensor. */
static bool must_wait(loop_tree *tree, loop_node *statement, uint32_t tensor) {
    for (loop_node *earlier = statement->previous; earlier; earlier = earlier->previous) {
        if (earlier->instr.opcode == BIR_OP_CORE_BARRIER) {
            if (earlier->operands->tensor == tensor)
                return false;
        } else if (((earlier->mark && loop_overwrites(earlier, tensor) &&
                     loop_touches(statement, tensor)) ||
                    (statement->mark && loop_overwrites(statement, tensor) &&
                     loop_touches(earlier, tensor))) &&
                   loop_may_depend(tree, earlier, statement, NULL, 0)) {
            return true;
        }
    }
    return false;
}

static void share_tensor(loop_tree *tree, loop_node *second_core, uint32_t tensor, uint32_t twin) {
    loop_tensor(tree, tensor)->shared = true;
    LOOP_FOREACH_INSIDE (node, second_core) {
        LOOP_FOREACH_OPERAND (operand, node) {
            if (operand->kind == BIR_ACCESS && operand->tensor == twin)
                operand->tensor = tensor;
        }
    }
}

static void add_barriers(loop_tree *tree, const twins *t, loop_node *a, loop_node *b) {
    for (uint32_t tensor = 0; tensor < tree->program->tensors.count; tensor++) {
        if (loop_tensor(tree, tensor)->space != BIR_DRAM || !must_wait(tree, a, tensor))
            continue;
        share_tensor(tree, b->parent, tensor, t->tensors[tensor] - 1);
        bir_operand whole = bir_whole(tree->program, tensor);
        loop_operation barrier = {BIR_OP_CORE_BARRIER, LOOP_NO_ATTRS, 1, {whole, whole}};
        loop_node *places[] = {a, b};
        for (size_t core = 0; core < COUNT_OF(places); core++) {
            bir_instr *made = &loop_add_before(tree, places[core], barrier)->instr;
            made->engine = ENGINE_POOL;
            made->predicate = 0;
        }
    }
}

static void apply(loop_tree *tree, loop_request at) {
    twins t;
    run_the_same(tree, at.node, &t);
    mark_shared(tree, at.node);
    for (loop_node *a = at.node->first, *b = at.node->next->first; a; a = a->next, b = b->next) {
        b->mark = a->mark;
        add_barriers(tree, &t, a, b);
    }
    for (const loop_node *function = at.node; function; function = function->next) {
        for (loop_node *node = function->first, *next; node; node = next) {
            next = node->next;
            if (node->mark)
                take_half(tree, node, function != at.node);
            else if (loop_is_declaration(node) &&
                     bir_tensor_of(tree->program, node->operands)->shared)
                loop_remove(node);
        }
    }
}

static uint32_t describe(loop_tree *tree, loop_request at, buffer *text) {
    const loop_node *first = mark_shared(tree, at.node);
    buffer_format(text, "Both cores do all the work: give each one half of %s",
                  loop_body_words(tree, first));
    for (const loop_node *node = first->next; node; node = node->next) {
        if (node->mark)
            buffer_format(text, ", and of %s", loop_body_words(tree, node));
    }
    buffer_add(text, ".");
    return first->instr.source;
}

const loop_rewrite loop_cores = {.name = "cores",
                                 .site = LOOP_AT_FUNCTION,
                                 .obstacle = obstacle,
                                 .apply = apply,
                                 .describe = describe};

/* Looks over the program before it is written: where each tensor is used, what shape it should
 * have, and which index expressions deserve a variable. */
#include "emit/writer.h"

#include "base/numeric.h"
#include "loop/range.h"

#include <string.h>

static void survey_loops(emit_writer *w) {
    const bir_program *program = w->program;
    for (uint32_t block = 0; block < program->blocks.count; block++) {
        uint32_t owner = program->blocks.items[block].owner;
        if (owner != BIR_NONE)
            w->loops[block].scope = linear_enter(
                &w->lasting, program, w->loops[program->instrs.items[owner].block].scope, block);
    }
}

/* The `and` and `or` of a predicate are no sizes. */
static void survey_predicate(emit_writer *w, bir_expr predicate) {
    const bir_expr_node *node = bir_expr_at(w->program, predicate);
    if (node->op == BIR_EXPR_MIN || node->op == BIR_EXPR_MAX) {
        survey_predicate(w, node->left);
        survey_predicate(w, node->right);
    } else {
        w->expressions[predicate].is_used = true;
    }
}

static void survey_declaration(emit_writer *w, emit_tensor *tensor, uint32_t at) {
    tensor->is_renewed |=
        tensor->declared_at != BIR_NONE || emit_is_in_loop(w, w->program->instrs.items[at].block);
    tensor->declared_at = MIN(tensor->declared_at, at);
}

static void survey_uses(emit_writer *w, uint32_t at) {
    const bir_program *program = w->program;
    const bir_instr *instr = &program->instrs.items[at];
    survey_predicate(w, instr->predicate);
    for (uint32_t i = 0; i < instr->edge_count; i++)
        w->steps[bir_edges(program, instr)[i].producer].is_awaited = true;
    for (uint32_t i = 0; i < bir_operand_count(instr); i++) {
        const bir_operand *operand = &bir_outs(program, instr)[i];
        if (operand->kind == BIR_EXPRESSION)
            w->expressions[operand->expr].is_used = true;
        bool is_declared = instr->opcode == BIR_OP_DECLARE && i < instr->out_count;
        if (is_declared)
            survey_declaration(w, &w->tensors[operand->tensor], at);
        if (operand->kind != BIR_ACCESS || is_declared)
            continue;
        const bir_pattern *pattern = bir_pattern_of(program, operand);
        w->expressions[pattern->offset_expr].is_used = true;
        for (int d = 0; d < pattern->rank; d++)
            w->expressions[pattern->dims[d].count_expr].is_used = true;
        emit_tensor *tensor = &w->tensors[operand->tensor];
        emit_use *use = ARENA_NEW(&w->memory, emit_use, 1);
        if (!use) {
            emit_fail(w, "out of memory");
            return;
        }
        *use = (emit_use){instr, operand, tensor->uses};
        tensor->uses = use;
        bool is_loop = bir_class_of(instr) == BIR_IS_LOOP; /* it reads its bounds to its end */
        uint32_t last =
            is_loop ? program->blocks.items[bir_attrs_of(program, instr)->body].end - 1 : at;
        tensor->last_use = MAX(tensor->last_use, MAX(last, at));
    }
}

/* A min or a max is the size or the start of an edge tile, which many instructions share. */
static void survey_expressions(emit_writer *w) {
    const bir_program *program = w->program;
    bir_expr count = (bir_expr)intern_count(&program->exprs);
    VEC_FOREACH (block, &program->blocks)
        w->expressions[block->lower].is_used = w->expressions[block->upper].is_used = true;
    for (bir_expr id = count; id-- > 1;) {
        const bir_expr_node *node = bir_expr_at(program, id);
        emit_expression *expression = &w->expressions[id];
        if (!expression->is_used)
            continue;
        w->expressions[node->left].is_used = w->expressions[node->right].is_used = true;
        uint32_t home = loop_innermost_read(program, id);
        if (home != BIR_NONE && (node->op == BIR_EXPR_MIN || node->op == BIR_EXPR_MAX) &&
            linear_is_atom(emit_value(w, id))) {
            expression->next_named = w->loops[home].first_named;
            w->loops[home].first_named = id;
        }
    }
}

/* A loop that uses a tile from outside it needs the tile's name in its next iteration too. */
static void extend_last_use(const bir_program *program, emit_tensor *tensor) {
    const bir_block *block = bir_block_of(program, tensor->last_use);
    while (block->owner != BIR_NONE && block->first > tensor->declared_at) {
        tensor->last_use = block->end - 1;
        block = bir_block_of(program, block->owner);
    }
}

static void survey_tensor(emit_writer *w, const bir_tensor *from, emit_tensor *tensor) {
    if (tensor->uses)
        extend_last_use(w->program, tensor);
    int64_t pitch = (int64_t)(from->partition_bytes / bir_dtypes[from->dtype].bytes);
    if (from->space == BIR_DRAM) {
        size_t rank;
        const int64_t *shape = bir_list(w->program, from->shape, &rank);
        tensor->shape.rank = (int)MAX(rank, 1);
        tensor->shape.sizes[0] = from->partitions * pitch;
        memcpy(tensor->shape.sizes, shape, rank * sizeof *shape);
        if (tensor->uses && emit_narrowed(from->dtype) != from->dtype &&
            tensor->uses->operand->dtype != from->dtype && rank < BIR_MAX_RANK) {
            tensor->is_paired = true;
            tensor->shape.rank = (int)rank + 1;
            tensor->shape.sizes[rank] = 2;
        }
        return;
    }
    tensor->shape.rank = 2;
    tensor->shape.sizes[0] = from->partitions;
    tensor->shape.sizes[1] = pitch;
    if (tensor->uses && from->space != BIR_REGISTER)
        emit_choose_shape(w, tensor);
}

void emit_survey(emit_writer *w) {
    const bir_program *program = w->program;
    w->tensors = ARENA_NEW(&w->memory, emit_tensor, program->tensors.count);
    w->loops = ARENA_NEW(&w->memory, emit_loop, program->blocks.count);
    w->expressions = ARENA_NEW(&w->memory, emit_expression, intern_count(&program->exprs));
    w->is_mentioned = ARENA_NEW(&w->memory, bool, intern_count(&program->strings));
    w->steps = ARENA_NEW(&w->memory, emit_step, program->instrs.count);
    if (!w->steps || !w->is_mentioned || !w->tensors || !w->loops || !w->expressions) {
        emit_fail(w, "out of memory");
        return;
    }
    survey_loops(w);
    for (size_t i = 0; i < program->tensors.count; i++)
        w->tensors[i].declared_at = BIR_NONE;
    for (uint32_t at = 0; at < program->instrs.count; at++)
        survey_uses(w, at);
    survey_expressions(w);
    for (size_t i = 0; i < program->tensors.count; i++)
        survey_tensor(w, &program->tensors.items[i], &w->tensors[i]);
}

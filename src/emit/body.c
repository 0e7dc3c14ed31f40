/* The body of the kernel: its loops, conditions and declarations, and the comments among them. */
#include "emit/writer.h"

#include "base/numeric.h"
#include "base/path.h"
#include "loop/bounds.h"

#include <inttypes.h>
#include <string.h>

/* Names the user's operator where its work begins. */
static void mention(emit_writer *w, uint32_t source_id) {
    const bir_source *source = bir_source_at(w->program, source_id);
    if (!source->label || w->is_mentioned[source->label])
        return;
    w->is_mentioned[source->label] = true;
    if (w->indent == 1)
        buffer_add(w->out, "\n");
    const char *label = emit_plain(w, bir_string(w->program, source->label));
    const char *file = emit_plain(w, path_name(bir_string(w->program, source->file)));
    emit_line(w, source->line ? "# %s (%s:%u)" : "# %s", label, file, source->line);
}

/* The program skips an instruction whose tile is empty, which NKI refuses. "" if none ever is. */
static const char *condition_of(emit_writer *w, const bir_instr *instr) {
    const char *condition = "";
    if (instr->predicate)
        condition = emit_format(w, "%s >= 0", emit_expression_text(w, instr->predicate));
    bir_expr tested[4 * BIR_MAX_RANK];
    size_t count = 0;
    for (uint32_t i = 0; i < bir_operand_count(instr); i++) {
        const bir_pattern *pattern = bir_pattern_of(w->program, &bir_outs(w->program, instr)[i]);
        for (int d = 0; d < pattern->rank; d++) {
            size_t earlier = 0;
            while (earlier < count && tested[earlier] != pattern->dims[d].count_expr)
                earlier++;
            const linear *size = emit_count_of(w, &pattern->dims[d]);
            if (earlier < count || linear_is_at_least(&w->working, size, 1))
                continue;
            if (count < COUNT_OF(tested))
                tested[count++] = pattern->dims[d].count_expr;
            condition = emit_format(w, "%s%s%s > 0", condition, *condition ? " and " : "",
                                    emit_index_text(w, size));
        }
    }
    return condition;
}

static void write_loop(emit_writer *w, uint32_t block) {
    const bir_block *body = &w->program->blocks.items[block];
    const char *range = emit_expression_text(w, body->upper);
    if (body->lower || body->step != 1)
        range = emit_join(w, emit_expression_text(w, body->lower), range);
    if (body->step != 1)
        range = emit_format(w, "%s, %" PRId64, range, body->step);
    emit_loop *loop = &w->loops[block];
    loop->name = emit_new_name(w, bir_string(w->program, body->name), body->owner, body->end);
    emit_line(w, "for %s in range(%s):", loop->name, range);
    w->indent++;
    size_t start = w->out->size;
    const emit_variable *outer = w->variables;
    for (bir_expr id = loop->first_named; id; id = w->expressions[id].next_named) {
        bool is_size = bir_expr_at(w->program, id)->op == BIR_EXPR_MIN;
        const char *wanted = emit_format(w, "%s_%s", loop->name, is_size ? "size" : "start");
        emit_variable variable = {emit_value(w, id),
                                  emit_new_name(w, wanted, body->owner, body->end), w->variables};
        emit_line(w, "%s = %s", variable.name, emit_index_text(w, variable.value));
        w->variables = scratch_copy(&w->lasting, &variable, sizeof variable);
    }
    emit_block(w, block);
    w->variables = outer;
    if (w->out->size == start)
        emit_line(w, "pass");
    w->indent--;
}

/* Names the rearranged tensors in HBM that the instructions from `first` to `end` use. */
static void write_aliases(emit_writer *w, uint32_t first, uint32_t end) {
    const bir_program *program = w->program;
    for (const bir_instr *instr = program->instrs.items + first; first++ < end; instr++)
        for (uint32_t i = 0; instr->opcode != BIR_OP_DECLARE && i < bir_operand_count(instr); i++)
            if (bir_is_in(program, &bir_outs(program, instr)[i], BIR_DRAM))
                emit_alias_for(w, instr, &bir_outs(program, instr)[i]);
}

static void write_statement(emit_writer *w, uint32_t at) {
    const bir_instr *instr = &w->program->instrs.items[at];
    if (instr->opcode == BIR_OP_LOOP) {
        write_loop(w, bir_attrs_of(w->program, instr)->body);
    } else if (instr->opcode == BIR_OP_DECLARE) {
        uint32_t id = bir_outs(w->program, instr)->tensor;
        if (!w->tensors[id].name)
            emit_name_tensor(w, id, at, w->tensors[id].last_use + 1);
        if (w->tensors[id].ring)
            emit_turn(w, id, instr->block);
        else
            emit_ndarray(w, emit_format(w, "%s = ", w->tensors[id].name), id, "");
    } else {
        emit_instruction(w, instr);
    }
}

void emit_block(emit_writer *w, uint32_t block) {
    const bir_program *program = w->program;
    const char *open_condition = "";
    int indent = w->indent;
    for (uint32_t at = program->blocks.items[block].first;
         at < program->blocks.items[block].end && !w->failed;) {
        const bir_instr *instr = &program->instrs.items[at];
        bool is_declare = instr->opcode == BIR_OP_DECLARE;
        scratch_clear(&w->working);
        if (is_declare && !w->tensors[bir_outs(program, instr)->tensor].uses) {
            at++;
            continue;
        }
        const char *condition = is_declare ? "" : condition_of(w, instr);
        bool is_new = strcmp(condition, open_condition) != 0;
        w->indent = indent + (*condition && !is_new);
        mention(w, instr->source);
        const bir_block *body = instr->opcode == BIR_OP_LOOP
                                    ? &program->blocks.items[bir_attrs_of(program, instr)->body]
                                    : NULL;
        uint32_t end = body ? body->end : at + 1;
        if (w->indent == 1)
            write_aliases(w, at, end);
        if (w->indent == 1 && body)
            emit_rings(w, body);
        if (*condition && is_new) {
            emit_line(w, "if %s:", condition);
            w->indent++;
        }
        open_condition = condition;
        write_statement(w, at);
        at = end;
    }
    w->indent = indent;
}

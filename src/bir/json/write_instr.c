/* Writes an instruction with its operands, fields and edges. */
#include "bir/fields.h"
#include "bir/json/writer.h"

static void put_pattern(writer *state, const bir_pattern *pattern) {
    PUT(",\"ap\":[");
    for (size_t i = 0; i < pattern->rank; i++) {
        if (i)
            PUT(",");
        put_integers(state, (int64_t[]){pattern->dims[i].step, pattern->dims[i].count}, 2);
    }
    PUT("]");
    if (pattern->symbolic) {
        PUT(",\"offset_expr\":");
        put_expr(state, pattern->offset_expr);
        for (size_t i = 0; i < pattern->rank; i++) {
            buffer_add(&state->text, i ? "," : ",\"count_exprs\":[");
            put_expr(state, pattern->dims[i].count_expr);
        }
        PUT("]");
    }
    put_count(state, "index_kind", pattern->index_kind);
    put_count(state, "index_slot", pattern->index_slot);
    put_count(state, "index_step", pattern->index_step);
}

static void put_access(writer *state, const bir_operand *access, const bir_block *block) {
    uint32_t owner = bir_tensor_of(state->program, access)->function;
    PUT(",\"memref\":");
    open_tensor_name(state, access->tensor);
    PUT("\",\"memsetref\":");
    open_tensor_name(state, access->tensor);
    PUT("_set\"");
    if (owner != block->function || block->queue) {
        PUT(",\"memref_owner_func\":");
        put_string(state, state->program->functions.items[owner].name);
    }
    PUT(",\"offset\":");
    put_integer(state, access->offset);
    put_pattern(state, bir_pattern_of(state->program, access));
}

static void put_operands(writer *state, const bir_operand *operands, size_t count,
                         const bir_block *block) {
    static const char *const kinds[] = {"physical_ap", "imm_value", "symbolic_imm_value",
                                        "register_access"};
    for (const bir_operand *operand = operands; operand < operands + count; operand++) {
        buffer_add(&state->text, operand == operands ? "{\"kind\":\"" : ",{\"kind\":\"");
        buffer_add(&state->text, kinds[operand->kind]);
        PUT("\",\"dtype\":");
        put_name(state, bir_dtypes[operand->dtype].name);
        if (operand->kind == BIR_ACCESS) {
            put_access(state, operand, block);
        } else if (operand->kind == BIR_IMMEDIATE) {
            PUT(",\"value\":");
            bir_format_real(&state->text, operand->value);
        } else if (operand->kind == BIR_EXPRESSION) {
            PUT(",\"expr\":");
            put_expr(state, operand->expr);
        }
        PUT("}");
    }
    PUT("]");
}

static void put_instr_name(writer *state, uint32_t id) {
    if (state->program->instrs.items[id].name) {
        put_string(state, state->program->instrs.items[id].name);
        return;
    }
    PUT("\"I-");
    put_integer(state, id);
    PUT("\"");
}

static void put_list(writer *state, const bir_instr *instr, const int64_t *list, size_t length) {
    bool is_iota =
        instr->opcode == BIR_OP_IOTA || instr->opcode == BIR_OP_TENSOR_SCALAR_AFFINE_SELECT;
    if (instr->opcode == BIR_OP_COMPARE_AND_BRANCH) {
        for (size_t i = 0; i < length; i++) {
            buffer_add(&state->text, i ? ",\"on_false\":" : ",\"on_true\":");
            put_string(state, (uint32_t)list[i]);
        }
        return;
    }
    if (instr->opcode == BIR_OP_DMA_TRIGGER) {
        for (size_t i = 0; i < length; i++) {
            buffer_add(&state->text, i ? "," : ",\"dma_blocks\":[");
            put_instr_name(state, (uint32_t)list[i]);
        }
    } else if (is_iota && length % 2 == 0) {
        for (size_t i = 0; i < length; i += 2) {
            buffer_add(&state->text, i ? "," : ",\"pattern\":[");
            put_integers(state, list + i, 2);
        }
    } else if (bir_class_of(instr) == BIR_IS_COLLECTIVE && list[length - 1] == -1) {
        for (size_t first = 0, end = 0; first < length; first = ++end) {
            while (list[end] != -1)
                end++;
            buffer_add(&state->text, first ? "," : ",\"replica_groups\":[");
            put_integers(state, list + first, end - first);
        }
    } else {
        PUT(",\"list\":");
        put_integers(state, list, length);
        return;
    }
    PUT("]");
}

static void put_fields(writer *state, const bir_instr *instr) {
    const bir_attrs *attrs = bir_attrs_of(state->program, instr);
    for (const bir_field *field = bir_fields; field < bir_fields + bir_field_count; field++) {
        if (bir_field_is_set(field, instr->opcode, attrs)) {
            PUT(",");
            put_name(state, bir_field_key(field, instr->opcode));
            PUT(":");
            bir_field_format(&state->text, field, attrs);
        }
    }
    size_t length;
    const int64_t *list = bir_list(state->program, attrs->list, &length);
    if (length)
        put_list(state, instr, list, length);
    if (attrs->text && instr->opcode != BIR_OP_UNKNOWN) {
        bool has_queue = bir_class_of(instr) == BIR_IS_DMA || instr->opcode == BIR_OP_DMA_TRIGGER;
        buffer_add(&state->text, instr->opcode == BIR_OP_CALL ? ",\"target\":"
                                 : has_queue                  ? ",\"queue\":"
                                                              : ",\"text\":");
        put_string(state, attrs->text);
    }
    if (instr->predicate) {
        PUT(",\"predicate\":");
        put_expr(state, instr->predicate);
    }
}

static void put_edges(writer *state, const bir_instr *instr) {
    for (uint32_t i = 0; i < instr->edge_count; i++) {
        bir_edge edge = bir_edges(state->program, instr)[i];
        buffer_add(&state->text, i ? ",[" : ",\"dependencies\":[[");
        put_instr_name(state, edge.producer);
        PUT(",");
        put_name(state, bir_edge_names[edge.kind]);
        buffer_add(&state->text, i + 1 < instr->edge_count ? "]" : "]]");
    }
}

static void put_loop_axis(writer *state, const bir_block *body) {
    PUT(",\"LoopAxis\":{\"name\":");
    put_string(state, body->name);
    PUT(",\"lb\":");
    put_expr(state, body->lower);
    PUT(",\"ub\":");
    put_expr(state, body->upper);
    put_count(state, "stride", body->step);
    PUT("}");
}

uint32_t put_instr(writer *state, uint32_t id) {
    const bir_program *program = state->program;
    const bir_instr *instr = &program->instrs.items[id];
    const bir_block *block = &program->blocks.items[instr->block];
    const bir_attrs *attrs = bir_attrs_of(program, instr);
    PUT("{\"name\":");
    put_instr_name(state, id);
    PUT(",\"opcode\":");
    put_name(state, instr->opcode == BIR_OP_UNKNOWN ? bir_string(program, attrs->text)
                                                    : bir_opcodes[instr->opcode].name);
    PUT(",\"engine\":");
    put_name(state, engine_names[instr->engine]);
    put_fields(state, instr);
    put_edges(state, instr);
    PUT(",\"ins\":[");
    put_operands(state, bir_ins(program, instr), instr->in_count, block);
    PUT(",\"outs\":[");
    put_operands(state, bir_outs(program, instr), instr->out_count, block);
    if (instr->index_count) {
        PUT(",\"indirection_ins\":[");
        put_operands(state, bir_indices(program, instr), instr->index_count, block);
    }
    if (instr->source) {
        PUT(",\"debug\":{");
        put_source(state, instr->source, 0);
        PUT("}");
    }
    if (bir_class_of(instr) == BIR_IS_LOOP)
        put_loop_axis(state, &program->blocks.items[attrs->body]);
    uint32_t next = attrs->body ? put_blocks(state, attrs->body + 1) : id + 1;
    PUT("}");
    return next;
}

void put_block(writer *state, const bir_block *block) {
    PUT("{\"name\":");
    put_string(state, block->name);
    PUT(",\"instructions\":[");
    for (uint32_t id = block->first; id < block->end; id = put_instr(state, id))
        put_line(state, id == block->first);
    PUT("]}");
}

uint32_t put_blocks(writer *state, uint32_t first) {
    uint32_t end = 0;
    PUT(",\"blocks\":[");
    for (uint32_t at = first; at; at = state->next_block[at - 1]) {
        put_line(state, at == first);
        put_block(state, &state->program->blocks.items[at - 1]);
        end = state->program->blocks.items[at - 1].end;
    }
    PUT("]");
    return end;
}

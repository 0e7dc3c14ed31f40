/* Prints expressions, operands, instructions and programs. */
#include "bir/print.h"

#include "bir/describe.h"
#include "bir/expr.h"
#include "bir/fields.h"

#include <inttypes.h>

static void print_expr(buffer *out, const bir_program *program, bir_expr expr) {
    static const char *const signs[] = {
        [BIR_EXPR_ADD] = " + ", [BIR_EXPR_MUL] = " * ", [BIR_EXPR_DIV] = " // ",
        [BIR_EXPR_MOD] = " % ", [BIR_EXPR_MIN] = ", ",  [BIR_EXPR_MAX] = ", ",
    };
    const bir_expr_node *node = bir_expr_at(program, expr);
    if (node->op == BIR_EXPR_CONST) {
        buffer_format(out, "%" PRId64, node->value);
    } else if (node->op == BIR_EXPR_INDEX) {
        buffer_format(out, "%s.%" PRId64,
                      bir_string(program, program->blocks.items[node->value].name), node->value);
    } else if (node->op == BIR_EXPR_RUNTIME) {
        buffer_add(out, "?");
    } else {
        buffer_add(out, node->op == BIR_EXPR_MIN   ? "min("
                        : node->op == BIR_EXPR_MAX ? "max("
                                                   : "(");
        print_expr(out, program, node->left);
        buffer_add(out, signs[node->op]);
        print_expr(out, program, node->right);
        buffer_add(out, ")");
    }
}

static void print_access(buffer *out, const bir_program *program, const bir_operand *access) {
    const bir_tensor *tensor = bir_tensor_of(program, access);
    const bir_pattern *pattern = bir_pattern_of(program, access);
    buffer_format(out, "%s.%u", bir_string(program, tensor->name), access->tensor);
    if (access->offset)
        buffer_format(out, "%+" PRId64, access->offset);
    if (pattern->offset_expr) {
        buffer_add(out, "+");
        print_expr(out, program, pattern->offset_expr);
    }
    if (pattern->index_kind)
        buffer_format(out, "+index%u*%" PRId64, pattern->index_slot, pattern->index_step);
    for (size_t i = 0; i < pattern->rank; i++) {
        buffer_format(out, "%s%" PRId64 ":", i ? ", " : "[", pattern->dims[i].step);
        if (pattern->dims[i].count_expr)
            print_expr(out, program, pattern->dims[i].count_expr);
        else
            buffer_format(out, "%" PRId64, pattern->dims[i].count);
    }
    buffer_add(out, "]");
    if (access->dtype != tensor->dtype)
        buffer_format(out, " as %s", bir_dtypes[access->dtype].short_name);
}

void bir_print_operand(buffer *out, const bir_program *program, const bir_operand *operand) {
    if (operand->kind == BIR_ACCESS)
        print_access(out, program, operand);
    else if (operand->kind == BIR_IMMEDIATE)
        bir_format_real(out, operand->value);
    else if (operand->kind == BIR_EXPRESSION)
        print_expr(out, program, operand->expr);
    else
        buffer_add(out, "_");
}

void bir_print_fields(buffer *out, bir_opcode opcode, const bir_attrs *attrs) {
    for (const bir_field *field = bir_fields; field < bir_fields + bir_field_count; field++) {
        if (!bir_field_is_set(field, opcode, attrs))
            continue;
        buffer_format(out, " %s=", bir_field_key(field, opcode));
        if (field->type == BIR_FIELD_CHOICE)
            buffer_add(out, field->names[((const uint8_t *)attrs)[field->offset]]);
        else
            bir_field_format(out, field, attrs);
    }
}

static void print_attrs(buffer *out, const bir_program *program, const bir_instr *instr) {
    const bir_attrs *attrs = bir_attrs_of(program, instr);
    bir_print_fields(out, instr->opcode, attrs);
    size_t length;
    const int64_t *list = bir_list(program, attrs->list, &length);
    for (size_t i = 0; i < length; i++) {
        buffer_add(out, i ? "," : " list=");
        if (instr->opcode == BIR_OP_COMPARE_AND_BRANCH)
            buffer_add(out, bir_string(program, (uint32_t)list[i]));
        else
            buffer_format(out, "%" PRId64, list[i]);
    }
    if (attrs->text)
        buffer_format(out, " '%s'", bir_string(program, attrs->text));
}

void bir_print_instr(buffer *out, const bir_program *program, uint32_t id) {
    const bir_instr *instr = &program->instrs.items[id];
    buffer_add(out, bir_opcodes[instr->opcode].name);
    for (uint32_t i = 0; i < bir_operand_count(instr); i++) {
        buffer_add(out, i == (uint32_t)instr->out_count + instr->in_count ? " by "
                        : i == instr->out_count                           ? " <- "
                        : i                                               ? ", "
                                                                          : " ");
        bir_print_operand(out, program, bir_outs(program, instr) + i);
    }
    if (bir_class_of(instr) == BIR_IS_LOOP) {
        uint32_t body = bir_attrs_of(program, instr)->body;
        const bir_block *block = &program->blocks.items[body];
        buffer_format(out, " %s.%u in range(", bir_string(program, block->name), body);
        print_expr(out, program, block->lower);
        buffer_add(out, ", ");
        print_expr(out, program, block->upper);
        buffer_format(out, ", %" PRId64 ")", block->step);
    }
    print_attrs(out, program, instr);
    if (instr->predicate) {
        buffer_add(out, " if ");
        print_expr(out, program, instr->predicate);
        buffer_add(out, " >= 0");
    }
}

static void print_tensor(buffer *out, const bir_program *program, size_t id) {
    const bir_tensor *tensor = &program->tensors.items[id];
    buffer_format(out, "%-4s %s.%zu %s[%u, %" PRIu64 "]", bir_space_names[tensor->space],
                  bir_string(program, tensor->name), id, bir_dtypes[tensor->dtype].short_name,
                  tensor->partitions, tensor->partition_bytes / bir_dtypes[tensor->dtype].bytes);
    if (tensor->blocks > 1)
        buffer_format(out, " x %u", tensor->blocks);
    if (tensor->buffers)
        buffer_format(out, " buffers %u", tensor->buffers);
    if (tensor->allocated && tensor->space == BIR_PSUM)
        buffer_format(out, " bank %u", tensor->bank);
    if (tensor->allocated && tensor->space != BIR_DRAM)
        buffer_format(out, " at byte %" PRIu64 " of partition %u", tensor->address,
                      tensor->base_partition);
    if (tensor->input)
        buffer_format(out, " input %u", tensor->input);
    if (tensor->output)
        buffer_format(out, " output %u", tensor->output);
    buffer_add(out, "\n");
}

static void print_line(buffer *out, const bir_program *program, uint32_t id) {
    const bir_instr *instr = &program->instrs.items[id];
    int depth = 1;
    for (uint32_t at = id; (at = bir_block_of(program, at)->owner) != BIR_NONE;)
        depth++;
    buffer_format(out, "  %-8s %-10s%*s", bir_instr_name(program, id).text,
                  instr->engine ? engine_names[instr->engine] : "", 2 * depth - 1, "");
    bir_print_instr(out, program, id);
    for (uint32_t i = 0; i < instr->edge_count; i++) {
        bir_edge edge = bir_edges(program, instr)[i];
        buffer_format(out, "%s%s (%s)", i ? ", " : " after ",
                      bir_instr_name(program, edge.producer).text, bir_edge_names[edge.kind]);
    }
    if (bir_source_at(program, instr->source)->file)
        buffer_format(out, "  # %s", bir_source_place(program, instr->source).text);
    buffer_add(out, "\n");
}

void bir_print_program(buffer *out, const bir_program *program) {
    for (size_t id = 0; id < program->tensors.count; id++)
        print_tensor(out, program, id);
    VEC_FOREACH (block, &program->blocks) {
        if (block->owner != BIR_NONE)
            continue;
        const bir_function *function = &program->functions.items[block->function];
        buffer_format(out, "\n%s, core %u, %s:\n", bir_string(program, function->name),
                      function->core, bir_string(program, block->name));
        for (uint32_t id = block->first; id < block->end; id++)
            print_line(out, program, id);
    }
}

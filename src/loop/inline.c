#include "loop/inline.h"

#include "bir/build.h"
#include "bir/expr.h"

#include <string.h>

typedef struct copier {
    bir_program *to;
    const bir_program *from;
    const loop_callee *callee;
    uint32_t *blocks, *instrs; /* the copy of each */
} copier;

static uint32_t string_of(const copier *c, uint32_t string) {
    return bir_add_string(c->to, bir_string(c->from, string));
}

static uint32_t data_of(const copier *c, uint32_t data) {
    return bir_intern(c->to, &c->to->data, intern_bytes(&c->from->data, data),
                      intern_size(&c->from->data, data));
}

static uint32_t source_of(const copier *c, uint32_t id) {
    if (id == 0)
        return c->callee->call;
    bir_source source = *bir_source_at(c->from, id);
    source.file = string_of(c, source.file);
    source.label = bir_source_at(c->to, c->callee->call)->label;
    source.caller = source.caller ? source_of(c, source.caller) : 0;
    return bir_add_source(c->to, source);
}

static bir_expr expr_of(const copier *c, bir_expr expr) {
    bir_expr_node node = *bir_expr_at(c->from, expr);
    if (node.op == BIR_EXPR_CONST)
        return bir_expr_const(c->to, node.value);
    if (node.op == BIR_EXPR_INDEX)
        return bir_expr_index(c->to, c->blocks[node.value]);
    if (node.op == BIR_EXPR_RUNTIME)
        return bir_expr_runtime(c->to);
    bir_expr left = expr_of(c, node.left);
    return bir_expr_binary(c->to, node.op, left, expr_of(c, node.right));
}

uint32_t loop_inlined_tensor(bir_program *caller, const loop_callee *callee, uint32_t tensor) {
    if (!callee->tensors[tensor]) {
        copier c = {.to = caller, .from = callee->program, .callee = callee};
        bir_tensor copy = c.from->tensors.items[tensor];
        copy.name = string_of(&c, copy.name);
        copy.shape = data_of(&c, copy.shape);
        copy.contents = data_of(&c, copy.contents);
        copy.source = source_of(&c, copy.source);
        copy.shared |= (copy.input || copy.output) && c.from->functions.count > 1;
        copy.function = copy.shared ? 0 : (uint32_t)caller->functions.count - 1;
        copy.site += callee->sites_before;
        copy.input = copy.output = 0;
        callee->tensors[tensor] = bir_add_tensor(caller, copy) + 1;
    }
    return callee->tensors[tensor] - 1;
}

static bir_operand operand_of(const copier *c, bir_operand operand) {
    if (operand.kind == BIR_EXPRESSION)
        operand.expr = expr_of(c, operand.expr);
    if (operand.kind != BIR_ACCESS)
        return operand;
    const bir_pattern *pattern = bir_pattern_of(c->from, &operand);
    bir_pattern extras = *pattern;
    bir_dim dims[BIR_MAX_RANK];
    memcpy(dims, pattern->dims, pattern->rank * sizeof *dims);
    for (int d = 0; d < pattern->rank; d++)
        dims[d].count_expr = expr_of(c, dims[d].count_expr);
    extras.offset_expr = expr_of(c, extras.offset_expr);
    operand.pattern = bir_add_pattern(c->to, dims, pattern->rank, &extras);
    operand.tensor = loop_inlined_tensor(c->to, c->callee, operand.tensor);
    return operand;
}

static void copy_instr(copier *c, uint32_t id) {
    const bir_instr *instr = &c->from->instrs.items[id];
    bir_operand *operands = calloc(bir_operand_count(instr) + 1, sizeof *operands);
    if (!operands) {
        bir_fail(c->to, "out of memory");
        return;
    }
    for (uint32_t i = 0; i < bir_operand_count(instr); i++)
        operands[i] = operand_of(c, bir_outs(c->from, instr)[i]);
    bir_attrs attrs = *bir_attrs_of(c->from, instr);
    attrs.list = data_of(c, attrs.list);
    attrs.text = string_of(c, attrs.text);
    attrs.body = bir_class_of(instr) == BIR_IS_LOOP ? (uint32_t)c->to->blocks.count : 0;
    bir_instr copy = *instr;
    copy.attrs = bir_add_attrs(c->to, &attrs);
    copy.source = source_of(c, instr->source);
    copy.predicate = expr_of(c, instr->predicate);
    copy.name = 0; /* a kernel may be called twice, and names must be unique */
    c->instrs[id] = bir_add_instr(c->to, copy, operands);
    free(operands);
    for (uint32_t i = 0; i < instr->edge_count; i++) {
        bir_edge edge = bir_edges(c->from, instr)[i];
        bir_add_edge(c->to, c->instrs[edge.producer], edge.kind);
    }
}

static void copy_block(copier *c, const bir_block *block) {
    for (uint32_t id = block->first; id < block->end && !c->to->failure; id++) {
        copy_instr(c, id);
        const bir_instr *instr = &c->from->instrs.items[id];
        if (bir_class_of(instr) != BIR_IS_LOOP)
            continue;
        uint32_t inner = bir_attrs_of(c->from, instr)->body;
        const bir_block *body = &c->from->blocks.items[inner];
        bir_expr lower = expr_of(c, body->lower), upper = expr_of(c, body->upper);
        c->blocks[inner] = bir_begin_block(c->to, string_of(c, body->name), c->instrs[id]);
        if (c->to->failure)
            return;
        bir_block *copy = &c->to->blocks.items[c->blocks[inner]];
        copy->lower = lower;
        copy->upper = upper;
        copy->step = body->step;
        copy_block(c, body);
        bir_end_block(c->to);
        id = MAX(id, body->end - 1);
    }
}

void loop_inline(bir_program *caller, const loop_callee *callee, uint32_t core) {
    const bir_program *from = callee->program;
    copier c = {caller, from, callee, .blocks = calloc(from->blocks.count + 1, sizeof(uint32_t)),
                .instrs = calloc(from->instrs.count + 1, sizeof(uint32_t))};
    if (!c.blocks || !c.instrs)
        bir_fail(caller, "out of memory");
    VEC_FOREACH (block, &from->blocks) {
        if (block->owner == BIR_NONE && from->functions.items[block->function].core == core)
            copy_block(&c, block);
    }
    for (uint32_t id = 1; id < intern_count(&from->breaches); id++) {
        bir_breach breach = *(const bir_breach *)intern_bytes(&from->breaches, id);
        breach = (bir_breach){string_of(&c, breach.rule), string_of(&c, breach.detail),
                              source_of(&c, breach.source)};
        bir_intern(caller, &caller->breaches, &breach, sizeof breach);
    }
    free(c.blocks);
    free(c.instrs);
}

/* Runs the checks over a program. Unrolled loops repeat a few forms of instruction, so those that
 * passed lately are remembered. */
#include "bir/verify.h"

#include "bir/describe.h"
#include "bir/verify/checks.h"

enum { FORM_BITS = 8 };

/* The latest instruction to pass, by the hash of its form. */
typedef const bir_instr *form_cache[1 << FORM_BITS];

static uint64_t header_of(const bir_instr *instr) {
    return instr->opcode | (uint64_t)instr->engine << 8 | (uint64_t)instr->out_count << 16 |
           (uint64_t)instr->in_count << 32 | (uint64_t)instr->index_count << 48;
}

bool bir_is_same_form(const bir_program *program, const bir_instr *a, const bir_instr *b) {
    if (header_of(a) != header_of(b) || a->attrs != b->attrs || a->predicate != b->predicate)
        return false;
    const bir_operand *x = bir_outs(program, a), *y = bir_outs(program, b);
    for (const bir_operand *end = x + bir_operand_count(a); x < end; x++, y++) {
        if (x->kind != y->kind || x->dtype != y->dtype || x->pattern != y->pattern ||
            (x->kind == BIR_ACCESS &&
             bir_tensor_of(program, x)->space != bir_tensor_of(program, y)->space))
            return false;
    }
    return true;
}

static bool check_form(const bir_program *program, const bir_instr *instr, form_cache passed,
                       trn_error *error) {
    uint64_t hash = header_of(instr) + ((uint64_t)instr->attrs << 20);
    for (uint32_t i = 0; i < bir_operand_count(instr); i++)
        hash = (hash + bir_outs(program, instr)[i].pattern) * UINT64_C(0x9E3779B97F4A7C15);
    const bir_instr **like = &passed[hash >> (64 - FORM_BITS)];
    bool ok = (*like && bir_is_same_form(program, *like, instr)) ||
              bir_check_operands(program, instr, error);
    *like = instr;
    return ok;
}

static bool has_engine(const bir_instr *instr, trn_error *error) {
    return instr->engine || bir_class_of(instr) > BIR_IS_MATMUL ||
           error_set(error, "it has no engine");
}

static bool check_instructions(const bir_program *program, bool scheduled, trn_error *error) {
    form_cache passed = {0};
    for (uint32_t id = 0; id < program->instrs.count; id++) {
        const bir_instr *instr = &program->instrs.items[id];
        if (instr->opcode == BIR_OP_DECLARE)
            continue;
        if ((scheduled && !has_engine(instr, error)) ||
            !check_form(program, instr, passed, error) ||
            !bir_check_places(program, instr, scheduled, error))
            return error_prefix(error, "%s", bir_instr_place(program, id).text);
    }
    return true;
}

bool bir_verify_instructions(const bir_program *program, trn_error *error) {
    return check_instructions(program, false, error);
}

bool bir_verify(const bir_program *program, trn_error *error) {
    return check_instructions(program, true, error) && bir_check_order(program, error);
}

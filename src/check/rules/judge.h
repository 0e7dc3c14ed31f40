/* What the judges of instructions share. Each looks at one instruction, and names the rules that it
 * breaks; whether a rule holds on this chip and in this release is the table's business. */
#ifndef TRNTUNE_CHECK_RULES_JUDGE_H
#define TRNTUNE_CHECK_RULES_JUDGE_H

#include "bir/region.h"
#include "check/problem.h"
#include "check/rules/table.h"

typedef struct rule_judge {
    const bir_program *program;
    const target *chip;
    nki_release release;
    check_problems *problems; /* NULL: only refusals count */
    check_problems warnings;
    trn_error *error;
    bool is_refused;

    /* The instruction in hand. */
    const bir_instr *instr;
    const bir_attrs *attrs;
    const bir_operand *outs, *ins;
    uint32_t source;
} rule_judge;

/* The format gives what is wrong, as the start of a sentence. */
void rule_broken(rule_judge *judge, rule_id rule, const char *format, ...) PRINTF_LIKE(3);

/* The engine of the instruction in hand, as NKI calls it. */
const char *judge_engine(const rule_judge *judge);

/* These see an instruction's form and its immediates, so a repeated instruction skips them. */
void judge_engines(rule_judge *judge);
void judge_matmul(rule_judge *judge);
void judge_operators(rule_judge *judge);
void judge_types(rule_judge *judge);
void judge_transfer(rule_judge *judge);

/* The bytes of a tile in PSUM that something other than a matmul wrote last. */
typedef struct rule_span {
    int32_t low, high;
} rule_span;

/* This sees where the operands lie. `preset` has a span for each tensor, and starts zeroed. */
void judge_places(rule_judge *judge, rule_span *preset);

/* NULL if that input is left out, or is a number. */
static inline const bir_operand *judge_tile(const rule_judge *judge, uint32_t input) {
    return input < judge->instr->in_count && judge->ins[input].kind == BIR_ACCESS
               ? &judge->ins[input]
               : NULL;
}

static inline const bir_pattern *judge_pattern(const rule_judge *judge,
                                               const bir_operand *operand) {
    return bir_pattern_of(judge->program, operand);
}

static inline const char *judge_name(const rule_judge *judge, const bir_operand *operand) {
    return bir_string(judge->program, bir_tensor_of(judge->program, operand)->name);
}

static inline const char *judge_type(const bir_operand *operand) {
    return bir_dtypes[operand->dtype].name;
}

#endif

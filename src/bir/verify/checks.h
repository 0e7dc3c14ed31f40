/* The verifier's parts. Those that check one instruction leave its place out of the error. */
#ifndef TRNTUNE_BIR_VERIFY_CHECKS_H
#define TRNTUNE_BIR_VERIFY_CHECKS_H

#include "bir/program.h"

/* The operands are those that bir/opcode.h lists, and their shapes agree. It sees only the form. */
bool bir_check_operands(const bir_program *program, const bir_instr *instr, trn_error *error);

/* Of checked operands: they stay inside their tensors. The interpreter relies on this. */
bool bir_check_bounds(const bir_program *program, const bir_instr *instr, trn_error *error);

/* That, and their engine can reach them where they lie. If `placed`, tiles have legal addresses. */
bool bir_check_places(const bir_program *program, const bir_instr *instr, bool placed,
                      trn_error *error);

/* Every hazard is ordered, and no tile is overwritten while it is live. */
bool bir_check_order(const bir_program *program, trn_error *error);

static inline const char *bir_tensor_name(const bir_program *program, uint32_t tensor) {
    return bir_string(program, program->tensors.items[tensor].name);
}

static inline const target *bir_chip_of(const bir_program *program) {
    return program->target ? program->target : target_default();
}

/* A matmul's result lies within one aligned stretch of so many bytes. */
static inline int64_t bir_matmul_result_bytes(const target *chip) {
    return (int64_t)chip->matmul_moving_limit * (int64_t)sizeof(float);
}

#endif

/* A call of NKI in the making. The names are those of the NKI reference in the AWS Neuron
 * documentation, release 2.32. */
#ifndef TRNTUNE_EMIT_CALLS_CALL_H
#define TRNTUNE_EMIT_CALLS_CALL_H

#include "emit/writer.h"

typedef struct emit_call {
    emit_writer *w;
    const bir_instr *instr;
    const bir_attrs *attrs;
    const bir_operand *outs, *ins;
    const char *arguments[EMIT_MAX_ARGUMENTS];
    size_t count;
} emit_call;

/* Adds the arguments, and returns what stands before their bracket. NULL if NKI has no such call.
 */
typedef const char *emit_caller(emit_call *c);

emit_caller emit_compute_call, emit_transfer_call, emit_collective_call, emit_control_call;

void call_argument(emit_call *c, const char *keyword, const char *value);
void call_integer(emit_call *c, const char *keyword, int64_t value);
void call_flag(emit_call *c, const char *keyword, bool value); /* only if it is true */
void call_operand(emit_call *c, const char *keyword, const bir_operand *value);

/* The same, but a whole number is written as an integer. */
void call_whole(emit_call *c, const char *keyword, const bir_operand *value);

/* Takes the instruction's first inputs, one for each keyword. */
#define CALL_INPUTS(c, ...) call_inputs(c, (const char *const[]){__VA_ARGS__, NULL})
void call_inputs(emit_call *c, const char *const *keywords);

/* That output, if the instruction has it. */
void call_result(emit_call *c, const char *keyword, int position);
void call_alu(emit_call *c, const char *keyword, bir_alu op);
void call_function(emit_call *c, const char *keyword);

/* The instruction's engine, if it names one. */
void call_engine(emit_call *c);

static inline bool call_is_number(const bir_operand *value, double number) {
    return value->kind == BIR_IMMEDIATE && value->value == number;
}

#endif

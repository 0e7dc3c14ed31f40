/* Names the parts of a program for messages. */
#ifndef TRNTUNE_BIR_DESCRIBE_H
#define TRNTUNE_BIR_DESCRIBE_H

#include "bir/program.h"

/* Returned by value, so `bir_instr_name(program, i).text` can be a printf argument. */
typedef struct bir_label {
    char text[512];
} bir_label;

bir_label bir_instr_name(const bir_program *program, uint32_t instr);

/* "file:line", "line 7" without a file, or "" where that is not known. */
bir_label bir_source_place(const bir_program *program, uint32_t source);

/* "file:line", or the instruction's name where that is not known. */
bir_label bir_instr_line(const bir_program *program, uint32_t instr);

/* "file:line: Matmult I-7", without the place where that is not known. */
bir_label bir_instr_place(const bir_program *program, uint32_t instr);

static inline bool bir_error_add_place(trn_error *error, const bir_program *program,
                                       uint32_t source) {
    bir_label place = bir_source_place(program, source);
    return place.text[0] && error_prefix(error, "%s", place.text);
}

/* As error_set, with "file:line: " in front where that is known. */
#define bir_error_at(error, program, source, ...) \
    (error_set(error, __VA_ARGS__) || bir_error_add_place(error, program, source))

#endif

/* Programs as text for people: --print-after, traces and reports. Nothing reads it back. */
#ifndef TRNTUNE_BIR_PRINT_H
#define TRNTUNE_BIR_PRINT_H

#include "base/buffer.h"
#include "bir/program.h"

/* "x.3+128[640:128, 1:512]", which is tensor, offset and step:count pairs; or a number. */
void bir_print_operand(buffer *out, const bir_program *program, const bir_operand *operand);

/* " op0=add reverse0=true": those that are set. */
void bir_print_fields(buffer *out, bir_opcode opcode, const bir_attrs *attrs);

/* One line without its end: "Matmult p.1[...] <- a.2[...], b.3[...] accumulation_flag=3". */
void bir_print_instr(buffer *out, const bir_program *program, uint32_t instr);

/* The tensors, then every instruction with its engine, edges and source. */
void bir_print_program(buffer *out, const bir_program *program);

#endif

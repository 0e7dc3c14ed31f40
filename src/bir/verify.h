/* Checks that a program could run on its chip. It shares no analysis with the backend, so that a
 * search cannot profit from the backend's mistakes. An error names the instruction and its source
 * line. */
#ifndef TRNTUNE_BIR_VERIFY_H
#define TRNTUNE_BIR_VERIFY_H

#include "bir/program.h"

/* The rules of single instructions: operands, shapes and bounds. What each engine can do is in
 * check/rules. The program has no loops, but need not have engines, edges or addresses yet. */
bool bir_verify_instructions(const bir_program *program, trn_error *error);

/* Those rules, and those of a scheduled program:
 * - every instruction has an engine, and every tile in use a legal place;
 * - no tile's bytes are overwritten through another while it needs them, unless both are pinned;
 * - two accesses of one core to the same byte, one of them a write, are ordered by a path of edges
 *   and engines' own orders. DMAs have no order of their own. Each DRAM tensor is a memory of its
 * own. */
bool bir_verify(const bir_program *program, trn_error *error);

/* An instruction's form is all but its offsets, its values and, of its tensors, anything other than
 * the memory. */
bool bir_is_same_form(const bir_program *program, const bir_instr *a, const bir_instr *b);

#endif

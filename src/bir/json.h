/* Programs as BIR JSON, streamed in both directions. docs/bir.md describes the format.
 *
 * In a program that was read:
 * - an edge's producer may come later, or lie in another block;
 * - a DMABlock and its descriptors lie in a block whose `queue` is set, and the `list` of
 *   a DMATrigger holds the indices of its DMABlocks;
 * - the `list` of a CompareAndBranch holds the names of its two blocks, as strings;
 * - a file that lists no dependencies at all has the edges that its overlapping accesses imply;
 * - nothing has been verified, except that every id and enumerator is in range. */
#ifndef TRNTUNE_BIR_JSON_H
#define TRNTUNE_BIR_JSON_H

#include "base/input.h"
#include "bir/program.h"

/* Consumes `in`, which may have been peeked at. Warnings go to the log of `options`. */
bir_program *bir_json_read(input *in, const target *chosen, const trn_options *options,
                           trn_error *error);
bir_program *bir_json_read_file(const char *path, const trn_options *options, trn_error *error);

/* Whole or not at all. Reading it back gives a program with the same time and values. */
bool bir_json_write(const bir_program *program, const char *path, trn_error *error);

#endif

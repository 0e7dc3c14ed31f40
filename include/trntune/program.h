/* Programs of the chip: compiling an input into one, saving it, and computing its values. */
#ifndef TRNTUNE_PROGRAM_H
#define TRNTUNE_PROGRAM_H

#include "trntune/options.h"

/* A scheduled program. It never changes, so threads may share one. */
typedef struct trn_program trn_program;

/* `reference` is a file of HLO text, HLO protobuf, StableHLO text or BIR JSON, told by its content,
 * or "FILE.py::FUNCTION". A graph or kernel is compiled, with the option "design" if that is set;
 * BIR is taken as written. */
TRN_API trn_program *trn_program_load(const char *reference, const trn_options *options,
                                      trn_error *error);
TRN_API void trn_program_free(trn_program *program);

/* Writes BIR JSON, compressed if `path` ends in ".gz". A file of the user's there is kept as
 * PATH.kept. */
TRN_API bool trn_program_save(const trn_program *program, const char *path, trn_error *error);

/* The `compile` command: writes bir.json, global_metric_store.json and, for a graph, kernel.py
 * into `folder`. Returns the object that --json prints; release it with free(). */
TRN_API char *trn_compile(const char *reference, const char *folder, const trn_options *options,
                          trn_error *error);

/* The `run` command: interprets the program on one .npy file for each parameter, and writes
 * out0.npy, out1.npy, ... into `folder`. Returns the object that --json prints; release it with
 * free(). */
TRN_API char *trn_run(const trn_program *program, const char *const *inputs, size_t input_count,
                      const char *folder, const trn_options *options, trn_error *error);

/* Runs it in the same way, whatever its problems, and writes the tiles that the lines of the option
 * "save-tile" wrote as tile0.npy, tile1.npy, ... Returns {"tiles": [...]}, which lists them. */
TRN_API char *trn_save_tiles(const trn_program *program, const char *const *inputs,
                             size_t input_count, const char *folder, const trn_options *options,
                             trn_error *error);

#endif

/* Hands the user the tiles that a run showed: as text, or as .npy files. */
#ifndef TRNTUNE_DRIVER_SHOWN_H
#define TRNTUNE_DRIVER_SHOWN_H

#include "base/json.h"
#include "base/staging.h"
#include "bir/shown.h"

/* Logs those that the kernel prints, at TRN_LOG_DUMP. */
void shown_print(const bir_program *program, const bir_shown *shown, const trn_options *log);

/* Writes the others as tile0.npy, tile1.npy, ..., and describes each file in `listed`. Tiles of one
 * line, core, type and shape that follow each other share a file, along a new first axis. */
bool shown_save(const bir_program *program, const bir_shown *shown, const staging *stage,
                json_t *listed, trn_error *error);

#endif

/* A saved design: the plans taken, and fingerprints that tie them to their input.
 *
 *     {"version": 1, "design": ["128", null], "input": "<fingerprint>", "source": "<fingerprint>",
 *      "plans": [{"point": "block", "id": "128", "offer": "<fingerprint>", "dump": ...}, ...]}
 *
 * Only "design" is required, and a bare array of ids will do. "input" is of what the compiler made
 * of its input, in whatever format that came. "source" is of the file itself, and so still holds
 * when a later compiler makes something else of it. */
#ifndef TRNTUNE_TUNE_DESIGN_FILE_H
#define TRNTUNE_TUNE_DESIGN_FILE_H

#include "base/json.h"

/* `points` holds {"name", "ids"} for each id. `dumps`, `input` and `passes` may be NULL. */
json_t *tune_design_file_make(json_t *design, const json_t *points, const json_t *dumps,
                              json_t *input, json_t *passes);
json_t *tune_design_file_read(const char *path, trn_error *error);

/* Of a point's ids. */
json_t *tune_offer_fingerprint(const json_t *point);

/* Of a file's bytes and a target's name. NULL if either is missing. */
json_t *tune_source_fingerprint(const char *path, const char *target);

bool tune_design_file_check_input(const json_t *file, uint64_t fingerprint, trn_error *error);

#endif

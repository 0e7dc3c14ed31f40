/* Why a program failed, in one line. */
#ifndef TRNTUNE_TUNE_FAILURE_H
#define TRNTUNE_TUNE_FAILURE_H

#include "base/process.h"

/* The message of our own command. Of any other, "exit status 1: " and the line of its stderr that
 * says most. */
void tune_describe_failure(const process_result *result, buffer *out);

/* Appends what is equal for failures of one cause: "tile 12 is too big" and "tile 7 is too big"
 * are one, but not those of two exit statuses, or of two lines of a kernel. */
void tune_failure_key(const char *cause, buffer *key);

/* Whether it complained of a full disk or quota, or the disk that holds its folder is full. */
bool tune_lacked_room(const process_result *result, const char *folder);

#endif

/* What a child says that its score depends on. It may append lines to the file that the variable
 * below names, each "file ABSOLUTE-PATH" or "variable NAME". */
#ifndef TRNTUNE_TUNE_DEPENDENCIES_H
#define TRNTUNE_TUNE_DEPENDENCIES_H

#include "base/words.h"

#include <stdint.h>

#define TUNE_DEPENDENCIES_VARIABLE "TRNTUNE_DEPENDENCIES"
#define TUNE_DEPENDENCIES_FILE "dependencies.txt"

/* Adds the lines that the child in `folder` left, if any. */
bool tune_dependencies_read(const char *folder, words *dependencies, trn_error *error);

/* Of the contents or the value now. That there is none has a digest too. */
uint64_t tune_dependency_digest(const char *dependency);

#endif

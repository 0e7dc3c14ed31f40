/* A command's files, which appear in its output folder together or not at all. They are written in
 * a hidden folder inside it and moved up at the end, past the user's files (base/ledger.h). */
#ifndef TRNTUNE_BASE_STAGING_H
#define TRNTUNE_BASE_STAGING_H

#include "base/options.h"
#include "base/path.h"

typedef struct staging {
    /* Set by the caller. Each list ends with NULL, and may be NULL. */
    const char *folder;
    const trn_options *log;
    const char *const *superseded; /* patterns of earlier results that these put out of date */
    const char *const *inputs;     /* files or FILE::FUNCTION, which count as the user's */

    path_buffer hidden;
    bool made_folder;
} staging;

/* Makes the folder if need be. Call staging_close only if this succeeds. */
bool staging_open(staging *stage, trn_error *error);

/* Where to write the file `name`. */
bool staging_path(const staging *stage, const char *name, path_buffer *path, trn_error *error);

/* If `written`, removes what is superseded and moves the files into place; else drops them.
 * Returns whether they are in place. */
bool staging_close(staging *stage, bool written, trn_error *error);

#endif

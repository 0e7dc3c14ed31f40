/* Tells our files from the user's, so that none of theirs is ever lost.
 *
 * A folder that we write in gets a hidden ledger with a digest of each file as we left it. Only a
 * file that still matches may be replaced or removed. Any other that is in the way is kept beside
 * the new one, as NAME.kept, with a warning. A ledger that is lost or cannot be written costs only
 * such copies. */
#ifndef TRNTUNE_BASE_LEDGER_H
#define TRNTUNE_BASE_LEDGER_H

#include "base/options.h"
#include "base/path.h"

#define LEDGER_FILE ".trntune-written"

typedef enum ledger_kind {
    LEDGER_NAMED, /* the user gave its path, so links are followed and it is never out of date */
    LEDGER_RESULT /* one of a command's files in its output folder */
} ledger_kind;

typedef enum ledger_owner {
    LEDGER_NOBODY, /* there is nothing to lose: no file, an empty one, or a device */
    LEDGER_OURS,
    LEDGER_EDITED,
    LEDGER_UNKNOWN
} ledger_owner;

/* A file, or a folder as a whole. */
typedef struct ledger_entry {
    ledger_kind kind;
    path_buffer folder; /* that holds the ledger */
    path_buffer path;
    ledger_owner owner;
    bool was_named;
    path_buffer kept; /* where the user's file has been saved; or empty */
} ledger_entry;

/* These find who owns what is there now. `name` may lead into folders below. */
bool ledger_find_result(ledger_entry *entry, const char *folder, const char *name,
                        trn_error *error);
bool ledger_find_named(ledger_entry *entry, const char *path, trn_error *error);

/* Saves what is there, if it is the user's. A file must then be replaced by a rename, as in
 * base/output.h, and never written in place. */
bool ledger_protect(ledger_entry *entry, trn_error *error);

/* Follows ledger_protect. Notes the new file and warns of the one that was kept; or, if none was
 * `written`, puts things back. Returns `written`. */
bool ledger_commit(ledger_entry *entry, bool written, const trn_options *log);

/* Notes the file as ours, as it is now. */
void ledger_note(const ledger_entry *entry);

/* All of the above for one file, which `write` makes of `subject`. */
typedef bool ledger_write_fn(const void *subject, const char *path, trn_error *error);
bool ledger_write_named(const char *path, ledger_write_fn *write, const void *subject,
                        const trn_options *log, trn_error *error);
bool ledger_write_result(const char *folder, const char *name, ledger_write_fn *write,
                         const void *subject, const trn_options *log, trn_error *error);

#endif

/* How every trntune function reports failure.
 *
 * A function that can fail returns false or NULL and fills the caller's trn_error, which may be
 * NULL. The library never prints, exits or aborts. */
#ifndef TRNTUNE_ERROR_H
#define TRNTUNE_ERROR_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
#define TRN_API extern "C" __attribute__((visibility("default")))
#else
#define TRN_API __attribute__((visibility("default")))
#endif

typedef enum trn_status {
    TRN_OK = 0,
    TRN_FAILED = 1,     /* bad input, or work that could not be done */
    TRN_BAD_USAGE = 2,  /* an unknown option, or a value that the option does not take */
    TRN_BROKEN_RULE = 3 /* a kernel asks for what the chip cannot do; see docs/rules.md */
} trn_status;

typedef struct trn_error {
    trn_status status;
    char message[2044]; /* the file, the place and the cause; may span lines */
} trn_error;

#endif

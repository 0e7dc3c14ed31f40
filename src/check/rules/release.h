/* The releases of NKI, and --nki. */
#ifndef TRNTUNE_CHECK_RULES_RELEASE_H
#define TRNTUNE_CHECK_RULES_RELEASE_H

#include "base/options.h"

/* Each is the N of the Neuron 2.N that it came with. */
typedef enum nki_release {
    NKI_UNSTATED, /* the newest of a kernel's generation */
    NKI_FIRST = 20,
    NKI_LAST_LEGACY = 26,
    NKI_0_1,
    NKI_0_2,
    NKI_0_3,
    NKI_0_4,
    NKI_0_5,
    NKI_0_6,
    NKI_0_7,
    NKI_NEWEST = NKI_0_6,
    NKI_NEWEST_KNOWN = NKI_0_7 /* known from a beta */
} nki_release;

extern const option_spec release_options[];

bool release_read(nki_release *release, const trn_options *options, trn_error *error);

#endif

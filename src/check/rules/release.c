#include "check/rules/release.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

const option_spec release_options[] = {
    {.name = "nki",
     .value = "VERSION",
     .commands = "sim check compile run tune diff score",
     .help = "the release whose rules apply: NKI 0.1 to 0.7, or Neuron 2.20 to 2.33 (default: 0.6, "
             "or 2.26 for neuronxcc.nki)"},
    {0}};

/* What follows the minor number, as in "0.7.0b1" or "2.26.1", changes no rule. */
static long parse_release(const char *text) {
    text += tolower((unsigned char)*text) == 'v';
    bool is_nki = strncmp(text, "0.", 2) == 0;
    if ((!is_nki && strncmp(text, "2.", 2) != 0) || !isdigit((unsigned char)text[2]))
        return 0;
    char *end;
    long minor = strtol(text + 2, &end, 10);
    if ((*end && *end != '.') || minor == 0 || minor > NKI_NEWEST_KNOWN)
        return 0;
    return is_nki ? NKI_LAST_LEGACY + minor : minor;
}

bool release_read(nki_release *release, const trn_options *options, trn_error *error) {
    const char *text = option_text(options, "nki");
    long number = text ? parse_release(text) : NKI_UNSTATED;
    *release = (nki_release)number;
    return !text || (number >= NKI_FIRST && number <= NKI_NEWEST_KNOWN) ||
           error_usage(error,
                       "--nki takes a release of NKI from 0.1 to 0.7, or of Neuron from 2.20 to "
                       "2.33, not '%s'",
                       text);
}

/* ICU tells the forms of Unicode apart surely, even with no byte-order mark. Between code pages it
 * can only guess from the language, which a table of numbers does not have, so the manual fixes
 * one.
 */
#include "base/encoding.h"

#include "base/numeric.h"

#include <stdio.h>
#include <string.h>
#include <unicode/ucsdet.h>

/* ICU gives less than this to a form in which the text has invalid sequences, or shows nothing. */
enum { WELL_FORMED = 30 };

void encoding_of(const char *bytes, size_t size, char name[ENCODING_NAME_SIZE]) {
    UErrorCode status = U_ZERO_ERROR;
    UCharsetDetector *detector = ucsdet_open(&status);
    ucsdet_setText(detector, bytes, (int32_t)MIN(size, INT32_MAX), &status);
    int32_t count = 0;
    const UCharsetMatch **matches = ucsdet_detectAll(detector, &count, &status);
    const char *found = "CP1252";
    while (count-- > 0) { /* from the least likely */
        const char *candidate = ucsdet_getName(matches[count], &status);
        if (ucsdet_getConfidence(matches[count], &status) >= WELL_FORMED &&
            strncmp(candidate, "UTF-", 4) == 0)
            found = candidate;
    }
    snprintf(name, ENCODING_NAME_SIZE, "%s", found);
    ucsdet_close(detector);
}

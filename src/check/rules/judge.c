/* Turns a broken rule into an error, a problem or a warning. */
#include "check/rules/judge.h"

#include "bir/describe.h"

#include <stdio.h>
#include <string.h>

enum { MOST_WARNINGS_OF_A_RULE = 3 };

static size_t count_warnings(const rule_judge *judge, const rule_row *row) {
    size_t count = 0;
    VEC_FOREACH (warning, &judge->warnings.list)
        count += warning->cause == row->id;
    return count;
}

/* Lines of `detail` after its first show the kernel's text and callers, and stay last. */
static void refuse(rule_judge *judge, const rule_row *row, const char *where, const char *detail) {
    int length = (int)strcspn(detail, "\n");
    uint32_t caller = bir_source_at(judge->program, judge->source)->caller;
    if (!judge->is_refused)
        error_format(judge->error, TRN_BROKEN_RULE, "%s%s%.*s. %s [%s]%s%s%s", where,
                     *where ? ": " : "", length, detail, row->mend, row->id, detail + length,
                     caller ? "\n  called from " : "",
                     bir_source_place(judge->program, caller).text);
    judge->is_refused = true;
}

void rule_broken(rule_judge *judge, rule_id rule, const char *format, ...) {
    const rule_row *row = &rule_table[rule];
    if ((!judge->problems && row->effect != RULE_REFUSED) ||
        !rule_holds(rule, judge->chip, judge->program->is_legacy_kernel, judge->release))
        return;
    char detail[1536];
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(detail, sizeof detail, format, arguments);
    va_end(arguments);
    bir_label where = bir_source_place(judge->program, judge->source);
    if (row->effect == RULE_REFUSED)
        refuse(judge, row, where.text, detail);
    else if (row->effect == RULE_PROBLEM)
        check_add(judge->problems, CHECK_RULE, row->id, where.text, "%s. %s [%s]", detail,
                  row->mend, row->id);
    else if (count_warnings(judge, row) < MOST_WARNINGS_OF_A_RULE)
        check_add(&judge->warnings, CHECK_RULE, row->id, where.text, "%s (%s). %s [%s]", detail,
                  row->source, row->mend, row->id);
}

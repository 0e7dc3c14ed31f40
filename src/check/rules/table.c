#include "check/rules/table.h"

#include <string.h>

#define TRN1 (1U << CORE_V2)
#define BEFORE_TRN3 (TRN1 | 1U << CORE_V3)
#define ALL_CHIPS ((1U << CORE_COUNT) - 1)

// clang-format off
#define ALL_RELEASES {true, true, 0, NKI_NEWEST_KNOWN}
#define LEGACY_FROM(first) {true, false, first, NKI_NEWEST_KNOWN}
#define LEGACY LEGACY_FROM(0)
#define CURRENT_BETWEEN(first, last) {false, true, first, last}
#define CURRENT_FROM(first) CURRENT_BETWEEN(first, NKI_NEWEST_KNOWN)
#define CURRENT CURRENT_FROM(0)
// clang-format on
#define LAST_LEGACY NKI_LAST_LEGACY

/* docs/rules.md says where each source is. */
#define ISA "ISA reference: "
#define SHARED "ISA tables: "
#define NOTES "release notes: "
#define MIGRATION "migration guide: "
#define ERRORS "legacy errors: "
#define KNOWN "legacy known issues"
#define TESTED "tested reference: section "
#define MESSAGE "compiler message "
#define PARSER "parser"
#define LIBRARY "nki-library: "
#define ISSUE "aws-neuron/aws-neuron-sdk issue "

const rule_row rule_table[RULE_COUNT] = {
#define SECTION(title)
#define RULE(id, effect, chips, releases, source, statement, mend) \
    {#id, source, statement, mend, RULE_##effect, chips, releases},
#include "check/rules/table.def"
#undef RULE
#undef SECTION
};

rule_id rule_find(const char *id) {
    rule_id rule = 0;
    while (rule < RULE_COUNT && strcmp(rule_table[rule].id, id) != 0)
        rule++;
    return rule;
}

bool rule_holds(rule_id rule, const target *chip, bool is_legacy, nki_release release) {
    const rule_releases *releases = &rule_table[rule].releases;
    return rule_table[rule].cores >> chip->core & 1 &&
           (is_legacy ? releases->legacy : releases->current) && releases->first <= release &&
           release <= releases->last;
}

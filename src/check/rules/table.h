/* The rows of table.def, and the releases that they hold for. */
#ifndef TRNTUNE_CHECK_RULES_TABLE_H
#define TRNTUNE_CHECK_RULES_TABLE_H

#include "check/rules/release.h"
#include "target/target.h"

typedef enum rule_effect {
    RULE_REFUSED, /* the chip has no such instruction, so there is nothing to time */
    RULE_PROBLEM, /* it can be timed, but will not compile or will not run right */
    RULE_WARNING
} rule_effect;

typedef enum rule_id {
#define SECTION(title)
#define RULE(id, ...) RULE_##id,
#include "check/rules/table.def"
#undef RULE
#undef SECTION
    RULE_COUNT
} rule_id;

typedef struct rule_releases {
    bool legacy, current; /* the generations of the API */
    nki_release first, last;
} rule_releases;

typedef struct rule_row {
    const char *id;
    const char *source, *statement, *mend;
    rule_effect effect;
    uint32_t cores; /* bit n: it holds on target_core n */
    rule_releases releases;
} rule_row;

extern const rule_row rule_table[RULE_COUNT];

/* RULE_COUNT if there is none of that id. */
rule_id rule_find(const char *id);

bool rule_holds(rule_id rule, const target *chip, bool is_legacy, nki_release release);

#endif

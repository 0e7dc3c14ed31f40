/* Prints the tables that docs/rules.md ends with. */
#include "check/rules/table.h"

#include <stdio.h>

static const char *const effects[] = {
    [RULE_REFUSED] = "refused", [RULE_PROBLEM] = "problem", [RULE_WARNING] = "warning"};

static void print_chips(const rule_row *row) {
    if (row->cores == (1U << CORE_COUNT) - 1) {
        printf("all");
        return;
    }
    const char *separator = "";
    for (size_t i = 0; target_at(i); i++) {
        if (row->cores >> target_at(i)->core & 1) {
            printf("%s%s", separator, target_at(i)->name);
            separator = ", ";
        }
    }
}

static void print_release(const char *word, nki_release release) {
    if (release > NKI_LAST_LEGACY)
        printf(" %s 0.%d", word, (int)release - NKI_LAST_LEGACY);
    else
        printf(" %s Neuron 2.%d", word, (int)release);
}

static void print_row(const rule_row *row) {
    const rule_releases *releases = &row->releases;
    printf("| `%s` | %s | %s | %s | ", row->id, row->statement, row->mend, effects[row->effect]);
    print_chips(row);
    printf(" | %s", !releases->legacy ? "current" : releases->current ? "all" : "legacy");
    if (releases->first)
        print_release("from", releases->first);
    if (releases->last != NKI_NEWEST_KNOWN)
        print_release("to", releases->last);
    printf(" | %s |\n", row->source);
}

static void print_section(const char *title) {
    printf("\n### %s\n\n| Rule | What must hold | Mend | Effect | Chips | API | Source |\n"
           "|---|---|---|---|---|---|---|\n",
           title);
}

int main(void) {
#define SECTION(title) print_section(title);
#define RULE(id, ...) print_row(&rule_table[RULE_##id]);
#include "check/rules/table.def"
    return 0;
}

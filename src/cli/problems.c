#include "cli/problems.h"

void cli_print_problems(const json_t *result) {
    size_t index;
    const json_t *problem;
    json_array_foreach (json_object_get(result, "problems"), index, problem) {
        const char *where = cli_string(problem, "where");
        printf("%s  %s%s", index ? "" : "Problems\n", cli_string(problem, "kind"),
               *where ? " at " : "");
        cli_print_text(where, 0);
        fputs("\n    ", stdout);
        cli_print_wrapped(cli_string(problem, "message"), 4);
    }
}

/* Finds a module in a log: torch-xla's XLA_SAVE_TENSORS_FILE, or a script's redirected output. */
#include "graph/excerpt.h"

#include <string.h>

static bool begins(const char *line, const char *start) {
    return strncmp(line, start, strlen(start)) == 0;
}

static char *next_line(char *line) {
    line += strcspn(line, "\n");
    return line + (*line != '\0');
}

/* The first line from `line` on that begins with `start`, or else the end of the text. */
static char *line_with(char *line, const char *start) {
    while (*line && !begins(line, start))
        line = next_line(line);
    return line;
}

/* MLIR keeps the aliases of locations before and after its module. */
static bool is_part_of_a_module(const char *line) {
    return begins(line, "#loc") || begins(line, "//") || !line[strspn(line, " \t\r")] ||
           line[strspn(line, " \t\r")] == '\n';
}

static char *end_of(char *module) {
    char *end = line_with(begins(module, "module") ? module : line_with(module, "ENTRY "), "}");
    do
        end = next_line(end);
    while (*end && is_part_of_a_module(end));
    return end;
}

void graph_keep_module(graph_context *context, char *text) {
    const char *opening = *line_with(text, "HloModule ") ? "HloModule " : "module @";
    char *module = line_with(text, opening);
    if (!*module)
        return;
    char *another = line_with(next_line(module), opening);
    if (*another) {
        context->at = another;
        graph_fail(context, "a second module begins here; save one of them in a file of its own");
    }
    bool is_in_a_log = false;
    for (char *line = text; line < module; line = next_line(line))
        if (!is_part_of_a_module(line)) {
            memset(line, ' ', strcspn(line, "\n"));
            is_in_a_log = true;
        }
    if (is_in_a_log) {
        context->size = (size_t)(end_of(module) - text);
        text[context->size] = '\0';
    }
}

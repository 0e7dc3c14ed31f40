/* A message is a chain of "context: " before its cause, and `where` is the link that is a place. */
#include "cli/failure.h"

#include "base/json.h"

#include <stdio.h>
#include <string.h>
#include <unistd.h>

static bool asks_for_json(char **argv) {
    for (; *argv && strcmp(*argv, "--") != 0; argv++) {
        if (strcmp(*argv, "--json") == 0)
            return true;
    }
    return false;
}

/* Cuts "file:line:column" down to "file:line". Returns false if it has no line. */
static bool cut_after_line(char *link) {
    for (char *colon = strchr(link, ':'); colon; colon = strchr(colon + 1, ':')) {
        char *end = colon + 1 + strspn(colon + 1, "0123456789");
        if (end > colon + 1 && (*end == ':' || !*end)) {
            *end = '\0';
            return true;
        }
    }
    return false;
}

static bool names_file(char **argv, const char *link) {
    for (; *argv; argv++) {
        if (strncmp(*argv, link, strlen(link)) == 0 && strchr(":", (*argv)[strlen(link)]))
            return **argv != '-';
    }
    return access(link, F_OK) == 0;
}

/* The first "file:line", or else the first file, or else "". It cuts up `message`. */
static const char *find_place(char **argv, char *message) {
    const char *file = "";
    message[strcspn(message, "\n")] = '\0';
    for (char *link = message, *end; (end = strstr(link, ": ")); link = end + 2) {
        *end = '\0';
        if (cut_after_line(link))
            return link;
        if (!*file && names_file(argv, link))
            file = link;
    }
    return file;
}

json_t *cli_failure(char **argv, const trn_error *error) {
    trn_error copy = *error;
    return json_pack("{s:o, s:o}", "message", json_text(error->message), "where",
                     json_text(find_place(argv + 2, copy.message)));
}

void cli_print_failure(char **argv, const trn_error *error) {
    bool prints_lines = strcmp(argv[1], "score") == 0;
    if (!prints_lines && !asks_for_json(argv))
        return;
    json_t *answer = json_pack("{s:o}", "error", cli_failure(argv, error));
    if (json_dumpf(answer, stdout, prints_lines ? 0 : JSON_INDENT(2)) == 0)
        putchar('\n');
    json_decref(answer);
}

/* Text and figures for a terminal. Control characters from the input are printed as '?'. */
#ifndef TRNTUNE_CLI_TEXT_H
#define TRNTUNE_CLI_TEXT_H

#include <jansson.h>

enum { CLI_TEXT_WIDTH = 100 };

/* Text over `width`, unless that is 0, loses its front. Returns the number of bytes printed. */
int cli_print_text(const char *text, size_t width);

/* Text over `width` loses its end. */
void cli_print_start(const char *text, size_t width);

/* Goes on from column `indent`, and ends the line. */
void cli_print_wrapped(const char *text, int indent);

/* "1.748 ms", as `cli_duration(ns).text`. */
typedef struct cli_text {
    char text[32];
} cli_text;
cli_text cli_duration(double ns);
cli_text cli_size(double bytes);
cli_text cli_flops(double flops);
cli_text cli_percent(double fraction);

static inline double cli_number(const json_t *object, const char *key) {
    return json_number_value(json_object_get(object, key));
}

/* "" if it is missing. */
static inline const char *cli_string(const json_t *object, const char *key) {
    const char *text = json_string_value(json_object_get(object, key));
    return text ? text : "";
}

#endif

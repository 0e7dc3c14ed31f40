/* Reads the words, numbers, strings and brackets that the three text formats are made of.
 * Every function skips white space and comments first, and fails at what it did not expect. */
#ifndef TRNTUNE_GRAPH_SCANNER_H
#define TRNTUNE_GRAPH_SCANNER_H

#include "graph/context.h"

typedef enum { SCAN_HLO, SCAN_MLIR, SCAN_PROTO } scan_dialect;

typedef struct scanner {
    graph_context *context;
    scan_dialect dialect; /* decides comments and string escapes */
    const char *at;
    const char *counted; /* scan_line() has counted up to here */
    int line, depth;
} scanner;

scanner scan_start(graph_context *context, scan_dialect dialect);

/* The next character; 0 at the end. */
char scan_peek(scanner *s);

/* Makes the next token the place of errors, and returns it. */
const char *scan_mark(scanner *s);
int scan_line(scanner *s);
_Noreturn void scan_expected(scanner *s, const char *what);

bool scan_accept(scanner *s, const char *punctuation);
void scan_expect(scanner *s, const char *punctuation);
bool scan_keyword(scanner *s, const char *word);
void scan_expect_keyword(scanner *s, const char *word);
bool scan_at_word(scanner *s);
bool scan_at_number(scanner *s);
void scan_expect_end(scanner *s);

/* Letters, digits and "_.$-". The result is a copy. */
const char *scan_word(scanner *s, const char *what);
int64_t scan_integer(scanner *s);
double scan_number(scanner *s);
/* `size` may be NULL. */
const char *scan_string(scanner *s, size_t *size);

/* From an opening bracket past its partner. */
void scan_skip_group(scanner *s);
const char *scan_group(scanner *s); /* and a copy of it */

/* Around each level of a recursive grammar rule. */
void scan_enter(scanner *s);
void scan_leave(scanner *s);

/* Runs its body for each item of a comma-separated list in brackets. */
#define SCAN_FOREACH(s, open, close)                                         \
    for (bool more_ = (scan_expect(s, open), !scan_accept(s, close)); more_; \
         more_ = scan_list_goes_on(s, close))
bool scan_list_goes_on(scanner *s, const char *close);

/* The value of a hexadecimal digit, or -1. */
int scan_hex_digit(char c);

#endif

/* Reads the words, numbers, strings and brackets that the three text formats are made of. */
#include "graph/scanner.h"

#include "base/limits.h"

#include <ctype.h>
#include <errno.h>
#include <string.h>

scanner scan_start(graph_context *context, scan_dialect dialect) {
    return (scanner){context, dialect, context->text, context->text, 1, 0};
}

char scan_peek(scanner *s) {
    for (;;) {
        const char *at = s->at;
        if (isspace((unsigned char)*at)) {
            s->at++;
        } else if (at[0] == '\xC2' && at[1] == '\xA0') { /* a no-break space, from a web page */
            s->at += 2;
        } else if (s->dialect == SCAN_PROTO ? *at == '#' : at[0] == '/' && at[1] == '/') {
            s->at += strcspn(at, "\r\n");
        } else if (s->dialect == SCAN_HLO && at[0] == '/' && at[1] == '*') {
            for (at += 2; *at && !(at[0] == '*' && at[1] == '/');)
                at++;
            s->at = *at ? at + 2 : at;
        } else {
            return *at;
        }
    }
}

const char *scan_mark(scanner *s) {
    scan_peek(s);
    return s->context->at = s->at;
}

int scan_line(scanner *s) {
    for (scan_peek(s); s->counted < s->at; s->counted++)
        s->line += *s->counted == '\n' && s->line < INT32_MAX;
    return s->line;
}

void scan_expected(scanner *s, const char *what) {
    graph_context *context = s->context;
    if (*scan_mark(s))
        graph_fail(context, "expected %s%s", what,
                   strpbrk(s->at, " \r\n") ? "" : "; is the file cut short?");
    if (s->at < context->text + context->size)
        graph_fail(context, "expected %s, but found a zero byte", what);
    while (context->at > context->text && isspace((unsigned char)context->at[-1]))
        context->at--;
    graph_fail(context, "expected %s, but the file ends here; is it cut short?", what);
}

static bool starts_with(scanner *s, const char *text) {
    return scan_peek(s) == *text && strncmp(s->at, text, strlen(text)) == 0;
}

bool scan_accept(scanner *s, const char *punctuation) {
    if (!starts_with(s, punctuation))
        return false;
    s->at += strlen(punctuation);
    return true;
}

void scan_expect(scanner *s, const char *punctuation) {
    if (!scan_accept(s, punctuation))
        scan_expected(s, GRAPH_FORMAT(s->context, "'%s'", punctuation));
}

static bool is_word_character(const char *at) {
    return isalnum((unsigned char)*at) || *at == '_' || *at == '.' || *at == '$' ||
           (*at == '-' && at[1] != '>');
}

bool scan_keyword(scanner *s, const char *word) {
    return starts_with(s, word) && !is_word_character(s->at + strlen(word)) && scan_accept(s, word);
}

void scan_expect_keyword(scanner *s, const char *word) {
    if (!scan_keyword(s, word))
        scan_expected(s, GRAPH_FORMAT(s->context, "'%s'", word));
}

bool scan_at_word(scanner *s) {
    char c = scan_peek(s);
    return isalpha((unsigned char)c) || c == '_';
}

bool scan_at_number(scanner *s) {
    char c = scan_peek(s);
    return isdigit((unsigned char)s->at[c == '-']);
}

void scan_expect_end(scanner *s) {
    scan_peek(s);
    if (s->at != s->context->text + s->context->size)
        scan_expected(s, "the end of the file");
}

const char *scan_word(scanner *s, const char *what) {
    scan_peek(s);
    const char *start = s->at;
    while (is_word_character(s->at))
        s->at++;
    if (s->at == start)
        scan_expected(s, what);
    return GRAPH_COPY(s->context, start, (size_t)(s->at - start));
}

int64_t scan_integer(scanner *s) {
    if (!scan_at_number(s))
        scan_expected(s, "an integer");
    char *end;
    errno = 0;
    int64_t value = strtoll(s->at, &end, 10);
    if (errno)
        scan_expected(s, "an integer of at most 64 bits");
    s->at = end;
    return value;
}

double scan_number(scanner *s) {
    scan_peek(s);
    char *end;
    double value = strtod(s->at, &end);
    if (end == s->at)
        scan_expected(s, "a number");
    s->at = end;
    return value;
}

int scan_hex_digit(char c) {
    if (!isxdigit((unsigned char)c))
        return -1;
    return c <= '9' ? c - '0' : (c | ' ') - 'a' + 10;
}

static char read_digits(const char **at, int base, int most) {
    int value = 0;
    for (int digit; most-- > 0 && (digit = scan_hex_digit(**at)) >= 0 && digit < base; ++*at)
        value = value * base + digit;
    return (char)value;
}

/* `*at` is just past the backslash. MLIR writes bytes as \XX; the others as C does. */
static char read_escape(const char **at, scan_dialect dialect) {
    static const char letters[] = "abfnrtv", controls[] = "\a\b\f\n\r\t\v";
    char c = **at;
    if (dialect == SCAN_MLIR && scan_hex_digit(c) >= 0)
        return read_digits(at, 16, 2);
    if (c >= '0' && c <= '7')
        return read_digits(at, 8, 3);
    ++*at;
    if (c == 'x')
        return read_digits(at, 16, 2);
    const char *letter = strchr(letters, c);
    return letter ? controls[letter - letters] : c;
}

/* Moves past the string that starts here, and returns its closing quote. */
static const char *skip_string(scanner *s) {
    const char *end = s->at + 1;
    while (*end && *end != *s->at)
        end += *end == '\\' && end[1] ? 2 : 1;
    if (!*end) {
        scan_mark(s);
        graph_fail(s->context, "this string never ends; is the file cut short?");
    }
    s->at = end + 1;
    return end;
}

const char *scan_string(scanner *s, size_t *size) {
    char quote = scan_peek(s);
    if (quote != '"' && quote != '\'')
        scan_expected(s, "a string");
    const char *at = s->at + 1, *end = skip_string(s);
    char *text = GRAPH_NEW(s->context, char, (size_t)(end - at) + 1);
    size_t length = 0;
    while (at < end) {
        char c = *at++;
        text[length++] = c == '\\' ? read_escape(&at, s->dialect) : c;
    }
    if (size)
        *size = length;
    return text;
}

void scan_skip_group(scanner *s) {
    bool angles = s->dialect != SCAN_HLO; /* HLO has "<=" on its own */
    size_t depth = 0;
    do {
        char c = scan_peek(s);
        if (!c)
            scan_expected(s, "a closing bracket");
        if (c == '"' || (c == '\'' && s->dialect == SCAN_PROTO)) {
            skip_string(s);
            continue;
        }
        if (strchr("([{", c) || (angles && c == '<'))
            depth++;
        else if (strchr(")]}", c) || (angles && c == '>'))
            depth -= depth > 0;
        s->at += c == '-' && s->at[1] == '>' ? 2 : 1;
    } while (depth > 0);
}

const char *scan_group(scanner *s) {
    const char *start = scan_mark(s);
    scan_skip_group(s);
    return GRAPH_COPY(s->context, start, (size_t)(s->at - start));
}

void scan_enter(scanner *s) {
    if (++s->depth <= LIMIT_NESTING)
        return;
    scan_mark(s);
    graph_fail(s->context, "nested more than %d deep", LIMIT_NESTING);
}

void scan_leave(scanner *s) {
    s->depth--;
}

bool scan_list_goes_on(scanner *s, const char *close) {
    if (scan_accept(s, ","))
        return !scan_accept(s, close);
    if (!scan_accept(s, close))
        scan_expected(s, GRAPH_FORMAT(s->context, "',' or '%s'", close));
    return false;
}

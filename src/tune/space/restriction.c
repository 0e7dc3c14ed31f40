/* A precedence-climbing parser into a flat array of terms, and their evaluation in doubles. */
#include "tune/space/restriction.h"

#include "base/decimal.h"
#include "base/limits.h"
#include "base/numeric.h"
#include "base/suggest.h"
#include "tune/space/term.h"

#include <ctype.h>
#include <math.h>
#include <string.h>

enum { ANY_LEVEL, OR_LEVEL, AND_LEVEL, COMPARE_LEVEL, SUM_LEVEL, PRODUCT_LEVEL, POWER_LEVEL };

typedef struct infix {
    const char *spelling;
    tune_operation kind;
    int level;
} infix;

/* A spelling comes before those that it starts with. */
static const infix infixes[] = {{"or", OR, OR_LEVEL},
                                {"||", OR, OR_LEVEL},
                                {"and", AND, AND_LEVEL},
                                {"&&", AND, AND_LEVEL},
                                {"==", EQUAL, COMPARE_LEVEL},
                                {"!=", UNEQUAL, COMPARE_LEVEL},
                                {"<=", LESS_OR_EQUAL, COMPARE_LEVEL},
                                {"<", LESS, COMPARE_LEVEL},
                                {">=", GREATER_OR_EQUAL, COMPARE_LEVEL},
                                {">", GREATER, COMPARE_LEVEL},
                                {"in", IN, COMPARE_LEVEL},
                                {"not in", NOT_IN, COMPARE_LEVEL},
                                {"+", ADD, SUM_LEVEL},
                                {"-", SUBTRACT, SUM_LEVEL},
                                {"**", POWER, POWER_LEVEL},
                                {"*", MULTIPLY, PRODUCT_LEVEL},
                                {"//", FLOOR_DIVIDE, PRODUCT_LEVEL},
                                {"/", DIVIDE, PRODUCT_LEVEL},
                                {"%", MODULO, PRODUCT_LEVEL}};

/* After a failure every function returns at once, with term 0. */
typedef struct parser {
    tune_restrictions *set;
    tune_space *space;
    tune_ids parameters;
    const char *text, *at;
    int nesting;
    bool failed;
    trn_error *error;
} parser;

static uint32_t parse_expression(parser *in, int level);

static uint32_t fail(parser *in, const char *cause, const char *hint) {
    if (!in->failed)
        error_set(in->error, "%s at column %d of \"%.200s\"%s", cause, (int)(in->at - in->text) + 1,
                  in->text, hint);
    in->failed = true;
    return 0;
}

static uint32_t add_term(parser *in, tune_term added) {
    if (!in->failed && !VEC_PUSH(&in->set->terms, added))
        fail(in, "out of memory", "");
    return in->failed ? 0 : (uint32_t)in->set->terms.count - 1;
}

static uint32_t combine(parser *in, tune_operation kind, uint32_t left, uint32_t right) {
    return add_term(in, (tune_term){.kind = kind, .left = left, .right = right});
}

static uint32_t constant(parser *in, double number, uint32_t string) {
    return add_term(in, (tune_term){.kind = CONSTANT, .constant = {number, string}});
}

static bool is_name_character(char c) {
    return isalnum((unsigned char)c) || c == '_' || (unsigned char)c > 0x7F;
}

static bool comes_next(parser *in, const char *spelling) {
    while (isspace((unsigned char)*in->at))
        in->at++;
    size_t length = strlen(spelling);
    return !in->failed && strncmp(in->at, spelling, length) == 0 &&
           !(is_name_character(spelling[length - 1]) && is_name_character(in->at[length]));
}

static bool take(parser *in, const char *spelling) {
    bool found = comes_next(in, spelling);
    in->at += found ? strlen(spelling) : 0;
    return found;
}

static void expect(parser *in, const char *spelling, const char *cause) {
    if (!take(in, spelling))
        fail(in, cause, "");
}

static uint32_t parse_string(parser *in) {
    const char *end = strchr(in->at + 1, *in->at);
    if (!end)
        return fail(in, "the quote is never closed", "");
    json_t *string = json_stringn(in->at + 1, (size_t)(end - in->at - 1));
    if (!string)
        return fail(in, "the string is not UTF-8", "");
    uint32_t symbol = tune_space_add_symbol(in->space, string);
    json_decref(string);
    in->at = end + 1;
    return constant(in, NAN, symbol);
}

static uint32_t parse_call(parser *in, tune_operation kind) {
    uint32_t result = parse_expression(in, ANY_LEVEL);
    if (kind == ABSOLUTE)
        result = combine(in, kind, result, result);
    while (kind != ABSOLUTE && take(in, ","))
        result = combine(in, kind, result, parse_expression(in, ANY_LEVEL));
    expect(in, ")", "expected )");
    return result;
}

static uint32_t parse_name(parser *in) {
    size_t length = 0;
    while (is_name_character(in->at[length]))
        length++;
    const char *typed = arena_copy(&in->set->text, in->at, length);
    if (length == 0 || !typed)
        return fail(in, "expected a value", "");
    suggestion nearest = {.typed = typed};
    for (uint32_t depth = 0; depth < in->parameters.count; depth++) {
        tune_point point = tune_space_point(in->space, in->parameters.items[depth]);
        const char *quoted = tune_space_symbol(in->space, point.name);
        if (strlen(quoted) == length + 2 && strncmp(quoted + 1, typed, length) == 0) {
            in->at += length;
            return add_term(in, (tune_term){.kind = PARAMETER, .left = depth});
        }
    }
    for (uint32_t depth = 0; depth < in->parameters.count; depth++) {
        tune_point point = tune_space_point(in->space, in->parameters.items[depth]);
        const char *quoted = tune_space_symbol(in->space, point.name);
        const char *name = arena_copy(&in->set->text, quoted + 1, strlen(quoted) - 2);
        suggest_consider(&nearest, name ? name : "");
    }
    return fail(in, "unknown parameter", suggest_hint(&nearest, ""));
}

static uint32_t parse_operand(parser *in) {
    if (take(in, "not")) {
        uint32_t operand = parse_expression(in, AND_LEVEL);
        return combine(in, NOT, operand, operand);
    }
    bool minus = take(in, "-");
    if (minus || take(in, "!")) {
        uint32_t operand = parse_expression(in, PRODUCT_LEVEL);
        return combine(in, minus ? NEGATE : NOT, operand, operand);
    }
    if (take(in, "(")) {
        uint32_t inner = parse_expression(in, ANY_LEVEL);
        expect(in, ")", "expected )");
        return inner;
    }
    if (take(in, "min("))
        return parse_call(in, MINIMUM);
    if (take(in, "max("))
        return parse_call(in, MAXIMUM);
    if (take(in, "abs("))
        return parse_call(in, ABSOLUTE);
    bool truth = take(in, "True") || take(in, "true");
    if (truth || take(in, "False") || take(in, "false"))
        return constant(in, truth, TUNE_NONE);
    if (*in->at == '\'' || *in->at == '"')
        return parse_string(in);
    if (!isdigit((unsigned char)in->at[*in->at == '.']))
        return parse_name(in);
    char *end;
    double number = decimal_parse(in->at, &end);
    in->at = end;
    return constant(in, number, TUNE_NONE);
}

/* x in [a, b] becomes x == a or x == b. */
static uint32_t parse_membership(parser *in, uint32_t item) {
    const char *close = take(in, "[") ? "]" : ")";
    if (*close == ')')
        expect(in, "(", "expected a list");
    uint32_t any = constant(in, false, TUNE_NONE);
    do {
        if (!comes_next(in, close))
            any = combine(in, OR, any, combine(in, EQUAL, item, parse_expression(in, ANY_LEVEL)));
    } while (take(in, ","));
    expect(in, close, "expected the end of the list");
    return any;
}

static const infix *take_infix(parser *in, int above_level) {
    for (size_t i = 0; i < COUNT_OF(infixes); i++)
        if (comes_next(in, infixes[i].spelling))
            return infixes[i].level > above_level && take(in, infixes[i].spelling) ? &infixes[i]
                                                                                   : NULL;
    return NULL;
}

/* Takes the operators that bind more tightly than `level`. */
static uint32_t parse_expression(parser *in, int level) {
    if (in->failed || ++in->nesting > LIMIT_NESTING)
        return fail(in, "nested deeper than the limit of 256", "");
    uint32_t left = parse_operand(in), compared = TUNE_NONE;
    for (const infix *next; (next = take_infix(in, level));) {
        if (next->kind == IN || next->kind == NOT_IN) {
            left = parse_membership(in, left);
            left = next->kind == IN ? left : combine(in, NOT, left, left);
            continue;
        }
        uint32_t right = parse_expression(in, next->level - (next->kind == POWER));
        bool compares = next->level == COMPARE_LEVEL;
        if (compares && compared != TUNE_NONE) /* a < b < c */
            left = combine(in, AND, left, combine(in, next->kind, compared, right));
        else
            left = combine(in, next->kind, left, right);
        compared = compares ? right : TUNE_NONE;
    }
    in->nesting--;
    return left;
}

bool tune_restrictions_add(tune_restrictions *set, tune_space *space, tune_ids parameters,
                           const char *text, trn_error *error) {
    parser in = {set, space, parameters, text, text, .error = error};
    uint32_t first = (uint32_t)set->terms.count;
    parse_expression(&in, ANY_LEVEL);
    if (*in.at)
        fail(&in, "expected an operator", *in.at == '=' ? "; equality is ==" : "");
    if (in.failed)
        return false;
    if (set->terms.count - first > TUNE_MOST_TERMS)
        return error_set(error, "more than the limit of %d terms", TUNE_MOST_TERMS);
    tune_restriction added = {arena_string(&set->text, text), first, (uint32_t)set->terms.count};
    return (added.text && VEC_PUSH(&set->all, added)) || error_no_memory(error);
}

void tune_restrictions_free(tune_restrictions *set) {
    VEC_FREE(&set->all);
    VEC_FREE(&set->terms);
    arena_free(&set->text);
}

static bool holds(const tune_restrictions *set, const tune_restriction *rule,
                  const tune_space *space, tune_ids design) {
    tune_value values[TUNE_MOST_TERMS], result = {0};
    for (uint32_t i = rule->first_term; i < rule->end_term; i++) {
        const tune_term *at = &set->terms.items[i];
        if (at->kind == CONSTANT)
            result = at->constant;
        else if (at->kind == PARAMETER)
            result =
                (tune_value){space->numbers.items[design.items[at->left]], design.items[at->left]};
        else
            result = (tune_value){tune_apply(at->kind, values[at->left - rule->first_term],
                                             values[at->right - rule->first_term]),
                                  TUNE_NONE};
        values[i - rule->first_term] = result;
    }
    return tune_value_is_true(result);
}

const char *tune_restrictions_broken(const tune_restrictions *set, const tune_space *space,
                                     tune_ids design) {
    VEC_FOREACH (rule, &set->all)
        if (!holds(set, rule, space, design))
            return rule->text;
    return NULL;
}

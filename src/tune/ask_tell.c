/* The public ask-and-tell search: a flat space and a strategy, with no children and no files. */
#include "base/clock.h"
#include "base/process.h"
#include "base/words.h"
#include "trntune/tuning.h"
#include "tune/search/search.h"
#include "tune/space/flat.h"

#include <math.h>
#include <string.h>

#define BASELINE_NUMBER 0 /* a ticket's candidate has its number plus one */

struct trn_search {
    tune_space space;
    tune_scores scores;
    trn_options *options;
    tune_config config;
    const tune_strategy *strategy;
    tune_search *search; /* NULL until the baseline is told */
    bool baseline_asked;
    double deadline;

    words symbol_text;   /* by symbol */
    const char **values; /* a row for each place in the window, and one for the best */
    size_t window, depth;
    uint64_t best_number;
    double best_value;
};

static bool read_space(trn_search *search, const char *text, trn_error *error) {
    json_t *description = json_text_parse("the space", text, strlen(text), error);
    bool ok = description && tune_space_init(&search->space, error) &&
              tune_flat_read(&search->space, description, error);
    json_decref(description);
    buffer word = {0};
    for (uint32_t symbol = 0; ok && symbol < intern_count(&search->space.symbols); symbol++) {
        buffer_clear(&word);
        tune_space_write_word(&search->space, symbol, &word);
        words_add(&search->symbol_text, buffer_text(&word));
    }
    buffer_free(&word);
    return ok && (!search->symbol_text.failed || error_no_memory(error));
}

static bool configure(trn_search *search, trn_error *error) {
    tune_config *config = &search->config;
    if (!tune_config_read(config, search->options, error) ||
        !(search->strategy = tune_strategy_find(config->search, error)))
        return false;
    if (search->strategy->listing != TUNE_LISTING_UNUSED)
        tune_flat_list(&search->space,
                       config->max_design_space ? (size_t)config->max_design_space
                                                : TUNE_MOST_FLAT_DESIGNS,
                       search->strategy->listing == TUNE_LISTING_NEEDED && !config->budget_given);
    search->deadline =
        config->timeout_seconds > 0 ? clock_seconds() + config->timeout_seconds : INFINITY;
    search->window = tune_search_window(search->strategy, config->jobs_given ? config->jobs : 1);
    search->depth = search->space.flat->points.count;
    search->values = calloc((search->window + 1) * search->depth, sizeof *search->values);
    return search->values || error_no_memory(error);
}

trn_search *trn_search_new(const char *space_json, const trn_options *options, trn_error *error) {
    trn_search *search = calloc(1, sizeof *search);
    if (!search) {
        error_no_memory(error);
        return NULL;
    }
    search->scores.space = &search->space;
    search->best_value = INFINITY;
    search->options = options_copy(options, error);
    if (search->options && read_space(search, space_json, error) && configure(search, error))
        return search;
    trn_search_free(search);
    return NULL;
}

void trn_search_free(trn_search *search) {
    if (!search)
        return;
    tune_search_free(search->search);
    tune_scores_free(&search->scores);
    tune_space_free(&search->space);
    tune_config_free(&search->config);
    trn_options_free(search->options);
    words_free(&search->symbol_text);
    free(search->values);
    free(search);
}

static trn_candidate spell(trn_search *search, size_t row, uint64_t number, uint32_t design) {
    const char **values = search->values + row * search->depth;
    tune_ids ids = tune_space_design(&search->space, design);
    for (size_t depth = 0; depth < ids.count; depth++)
        values[depth] = search->symbol_text.items[ids.items[depth]];
    return (trn_candidate){number, search->depth, values};
}

trn_ask trn_search_ask(trn_search *search, trn_candidate *candidate, trn_error *error) {
    if (!search->baseline_asked) {
        search->baseline_asked = true;
        *candidate = spell(search, 0, BASELINE_NUMBER, search->space.flat->baseline);
        return TRN_ASK_CANDIDATE;
    }
    if (!search->search)
        return TRN_ASK_WAIT;
    tune_ticket ticket;
    tune_step step = clock_seconds() < search->deadline ? tune_search_ask(search->search, &ticket)
                                                        : TUNE_STEP_DONE;
    if (search->space.failed) {
        error_no_memory(error);
        return TRN_ASK_ERROR;
    }
    if (step != TUNE_STEP_RUN)
        return step == TUNE_STEP_WAIT ? TRN_ASK_WAIT : TRN_ASK_DONE;
    *candidate = spell(search, ticket.number % search->window, ticket.number + 1, ticket.design);
    return TRN_ASK_CANDIDATE;
}

bool trn_search_tell(trn_search *search, uint64_t number, double value, trn_error *error) {
    const tune_flat *flat = search->space.flat;
    bool is_baseline = number == BASELINE_NUMBER && search->baseline_asked && !search->search;
    const tune_ticket *ticket =
        search->search ? tune_search_ticket(search->search, number - 1) : NULL;
    if (!is_baseline && !ticket)
        return error_usage(error, "candidate %llu is not waiting for its value",
                           (unsigned long long)number);
    tune_evaluation result = {ticket ? ticket->design : flat->baseline, flat->shape, value};
    bool ties = value == search->best_value && number < search->best_number;
    if (value > 0 && (value < search->best_value || ties)) {
        search->best_value = value;
        search->best_number = number;
        spell(search, search->window, number, result.design);
    }
    if (ticket) {
        tune_search_tell(search->search, ticket->number, result, NULL);
        return true;
    }
    tune_scores_add(&search->scores, result, NULL);
    search->search =
        tune_search_new(search->strategy, &search->scores, &search->config, search->window, error);
    return search->search != NULL;
}

bool trn_search_best(const trn_search *search, trn_candidate *candidate, double *value) {
    *candidate = (trn_candidate){search->best_number, search->depth,
                                 search->values + search->window * search->depth};
    *value = search->best_value;
    return isfinite(search->best_value);
}

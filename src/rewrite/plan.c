/* Reads, writes and carries out plans. */
#include "rewrite/plan.h"

#include "emit/prepare/ports.h"
#include "loop/edit.h"
#include "loop/normal/normal.h"
#include "loop/rewrites.h"

#include <inttypes.h>

#define LIFT "lift"
/* Of a plan with no steps, whose kernel is only brought into normal form and printed. */
#define PORT "port"

enum { MOST_NUMBER = INT32_MAX };

const rewrite_step rewrite_hoisting = {.rewrite = &loop_stage, .factor = 1};

void rewrite_plan_write(const rewrite_plan *plan, buffer *text) {
    buffer_add(text, plan->is_lifted ? LIFT : PORT);
    for (const rewrite_step *step = plan->steps; step < plan->steps + plan->count; step++) {
        buffer_format(text, " %s@%" PRIu32, step->rewrite->name, step->place);
        if (step->factor)
            buffer_format(text, ":%" PRId64, step->factor);
        if (step->variant)
            buffer_format(text, "/%d", step->variant);
    }
}

/* 0 unless the text goes on with `mark`. */
static int64_t read_number(const char **text, char mark) {
    if (**text != mark || (*text)[1] < '0' || (*text)[1] > '9')
        return 0;
    char *end;
    long long number = strtoll(*text + 1, &end, 10);
    if (number <= MOST_NUMBER)
        *text = end;
    return number;
}

bool rewrite_plan_read(const char *text, rewrite_plan *plan, trn_error *error) {
    size_t length = strcspn(text, " ");
    *plan = (rewrite_plan){.is_lifted = strncmp(text, LIFT, strlen(LIFT)) == 0};
    if (length != strlen(PORT) || (!plan->is_lifted && strncmp(text, PORT, length) != 0))
        return error_set(error, "a plan of rewrites starts with '" PORT "' or '" LIFT "'");
    for (const char *at = text + length; *at;) {
        const char *word = ++at;
        if (plan->count == REWRITE_MOST_STEPS)
            return error_set(error, "a plan has at most %d rewrites", REWRITE_MOST_STEPS);
        rewrite_step *step = &plan->steps[plan->count++];
        at += strcspn(at, "@:/ ");
        step->rewrite = loop_rewrite_named(word, (size_t)(at - word));
        step->place = *at == '@' ? (uint32_t)read_number(&at, '@') : REWRITE_ANYWHERE;
        step->factor = read_number(&at, ':');
        step->variant = (int)read_number(&at, '/');
        if (!step->rewrite || (*at && *at != ' '))
            return error_set(error, "'%.*s' is no rewrite", (int)strcspn(word, " "), word);
    }
    return true;
}

/* Its node is NULL if the step has an obstacle in this function. */
static loop_request find_request(loop_tree *tree, loop_node *function, const rewrite_step *step) {
    uint32_t place = 0;
    LOOP_FOREACH (node, function) {
        loop_request at = {node, step->factor, step->variant};
        if ((step->place == place++ || step->place == REWRITE_ANYWHERE) &&
            !loop_obstacle(tree, step->rewrite, at))
            return at;
    }
    return (loop_request){0};
}

bool rewrite_make(loop_tree *tree, const rewrite_step *step, rewrite_account *account) {
    bool is_made = false;
    for (loop_node *function = tree->root.first; function; function = function->next) {
        loop_request at = find_request(tree, function, step);
        if (!at.node)
            continue;
        if (account && !is_made && step->rewrite->describe)
            account->source = step->rewrite->describe(tree, at, &account->advice);
        step->rewrite->apply(tree, at);
        is_made = true;
    }
    if (is_made)
        loop_settle(tree);
    if (account)
        account->accuracy = tree->accuracy;
    return is_made;
}

typedef struct editing {
    const rewrite_step *step;
    rewrite_account *account;
    const char *obstacle;
} editing;

static bir_program *edited(const bir_program *program, loop_editor *editor, editing *job,
                           trn_error *error) {
    bir_program *copy = bir_program_clone(program);
    if ((copy || error_no_memory(error)) && loop_edit(copy, editor, job, error) &&
        (!job->obstacle || error_set(error, "%s", job->obstacle)))
        return copy;
    bir_program_free(copy);
    return NULL;
}

static void enter(loop_tree *tree, void *context) {
    editing *job = context;
    if ((job->obstacle = loop_enter_obstacle(tree)))
        return;
    emit_port_instructions(tree);
    loop_enter(tree);
}

static void advance(loop_tree *tree, void *context) {
    editing *job = context;
    if (!rewrite_make(tree, job->step, job->account))
        job->obstacle = "it no longer applies to the kernel; tune again";
}

static void leave(loop_tree *tree, void *context) {
    (void)context;
    loop_leave(tree);
}

bir_program *rewrite_enter(const bir_program *loops, trn_error *error) {
    return edited(loops, enter, &(editing){0}, error);
}

bir_program *rewrite_advance(const bir_program *normal, const rewrite_step *step,
                             rewrite_account *account, trn_error *error) {
    bir_program *next = edited(normal, advance, &(editing){step, account, NULL}, error);
    if (!next)
        error_prefix(error, "the rewrite '%s'", step->rewrite->name);
    return next;
}

bir_program *rewrite_follow(const bir_program *normal, const rewrite_plan *plan, trn_error *error) {
    bir_program *program = NULL;
    for (int i = 0; i <= plan->count && (program || i == 0); i++) {
        const bir_program *last = i == 0 ? normal : program;
        bir_program *next = i < plan->count ? rewrite_advance(last, &plan->steps[i], NULL, error)
                                            : edited(last, leave, &(editing){0}, error);
        bir_program_free(program);
        program = next;
    }
    return program;
}

/* An operator's name is a path, as "jit(step)/transpose(jvp(layer3))/mlp/dot_general". What the
 * framework adds is taken out, so a scope's gradients count towards the scope. */
#include "sim/scopes.h"

#include "base/buffer.h"
#include "base/json.h"
#include "base/json_build.h"
#include "base/numeric.h"

#include <ctype.h>
#include <string.h>

enum { DEEPEST = 16, LEAST_LAYERS = 3, MOST_SCOPES = 10000 };

typedef struct word {
    const char *text;
    size_t length;
} word;

typedef struct scope {
    uint32_t parent, depth; /* the root is 0 */
    uint32_t first_child, next_sibling;
    uint32_t count; /* of the scopes that it gathers */
    uint32_t twin;  /* what it is in the other tree */
    uint64_t critical_ns;
    double flops, hbm_bytes;
} scope;

/* A scope's key is the path to it, and its number that of the key. */
typedef struct scope_tree {
    intern_table paths;
    VEC(scope) scopes;
    buffer path;
    bool failed;
} scope_tree;

static bool is_word(word w, const char *text) {
    return w.length == strlen(text) && memcmp(w.text, text, w.length) == 0;
}

static bool is_among(word w, const char *const *texts) {
    while (*texts && !is_word(w, *texts))
        texts++;
    return *texts;
}

/* Empty if it is none of the author's. */
static word authors_name(word w) {
    static const char *const transforms[] = {"jvp", "transpose", "vmap", "pmap", "remat", NULL};
    static const char *const theirs[] = {
        "while",     "body", "cond", "closed_call",     "checkpoint",      "rematted_computation",
        "shard_map", "pjit", "main", "custom_jvp_call", "custom_vjp_call", NULL};
    for (const char *open; (open = memchr(w.text, '(', w.length));) {
        size_t head = (size_t)(open - w.text);
        if (!is_among((word){w.text, head}, transforms) || w.text[w.length - 1] != ')')
            return (word){0};
        w = (word){open + 1, w.length - head - 2};
    }
    bool is_formula = memchr(w.text, '>', w.length);
    return is_formula || is_among(w, theirs) ? (word){0} : w;
}

static uint32_t enter(scope_tree *tree, uint32_t parent, word name) {
    buffer_clear(&tree->path);
    if (parent)
        buffer_format(&tree->path, "%s/", (const char *)intern_bytes(&tree->paths, parent));
    buffer_append(&tree->path, name.text, name.length);
    uint32_t id = tree->path.failed ? INTERN_NONE
                                    : intern_add(&tree->paths, tree->path.data, tree->path.size);
    if (id == tree->scopes.count &&
        !VEC_PUSH(&tree->scopes, (scope){parent, .depth = tree->scopes.items[parent].depth + 1}))
        id = INTERN_NONE;
    tree->failed |= id == INTERN_NONE;
    return tree->failed ? 0 : id;
}

static void plant(scope_tree *tree) {
    *tree = (scope_tree){0};
    tree->failed =
        intern_add(&tree->paths, "", 0) == INTERN_NONE || !VEC_PUSH(&tree->scopes, (scope){0});
}

static void fell(scope_tree *tree) {
    intern_free(&tree->paths);
    VEC_FREE(&tree->scopes);
    buffer_free(&tree->path);
}

static void add_amounts(scope *sum, uint64_t critical_ns, double flops, double hbm_bytes) {
    sum->critical_ns += critical_ns;
    sum->flops += flops;
    sum->hbm_bytes += hbm_bytes;
}

static const char *last_name(const scope_tree *tree, uint32_t id) {
    const char *path = intern_bytes(&tree->paths, id), *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

/* The last name of a path is the operator's own. A transform names the scope around it again. */
static void add_operator(scope_tree *tree, const char *path, const sim_share *share) {
    uint32_t at = 0;
    for (const char *end; (end = strchr(path, '/')) && !tree->failed; path = end + 1) {
        word name = authors_name((word){path, (size_t)(end - path)});
        if (!name.length || tree->scopes.items[at].depth == DEEPEST ||
            is_word(name, last_name(tree, at)))
            continue;
        at = enter(tree, at, name);
        tree->scopes.items[at].count = 1;
        add_amounts(&tree->scopes.items[at], share->critical_ns, share->flops, share->hbm_bytes);
    }
}

/* The name with a star for its last number. */
static word starred(const char *name, buffer *text) {
    size_t end = strlen(name), start;
    while (end > 0 && !isdigit((unsigned char)name[end - 1]))
        end--;
    for (start = end; start > 0 && isdigit((unsigned char)name[start - 1]);)
        start--;
    buffer_clear(text);
    buffer_format(text, "%.*s%s%s", (int)start, name, end ? "*" : "", name + end);
    return (word){buffer_text(text), text->size};
}

/* A parent is numbered before its children. */
static void gather(scope_tree *apart, scope_tree *together) {
    scope_tree stems;
    plant(&stems);
    buffer text = {0};
    scope *all = apart->scopes.items;
    uint32_t *stem_of = calloc(apart->scopes.count, sizeof *stem_of);
    for (uint32_t id = 1; stem_of && id < apart->scopes.count && !stems.failed; id++) {
        stem_of[id] = enter(&stems, 0, starred(intern_bytes(&apart->paths, id), &text));
        stems.scopes.items[stem_of[id]].count +=
            strpbrk(last_name(apart, id), "0123456789") != NULL;
    }
    together->failed |= !stem_of || stems.failed;
    for (uint32_t id = 1; id < apart->scopes.count && !together->failed; id++) {
        const char *name = last_name(apart, id);
        bool is_layer = stems.scopes.items[stem_of[id]].count >= LEAST_LAYERS;
        all[id].twin = enter(together, all[all[id].parent].twin,
                             is_layer ? starred(name, &text) : (word){name, strlen(name)});
        scope *twin = &together->scopes.items[all[id].twin];
        twin->count++;
        add_amounts(twin, all[id].critical_ns, all[id].flops, all[id].hbm_bytes);
    }
    together->failed |= text.failed;
    free(stem_of);
    buffer_free(&text);
    fell(&stems);
}

static int by_time(const void *left, const void *right) {
    const scope *a = *(scope *const *)left, *b = *(scope *const *)right;
    if (a->critical_ns != b->critical_ns)
        return a->critical_ns > b->critical_ns ? -1 : 1;
    return a < b ? -1 : 1;
}

static bool link_children(scope_tree *tree) {
    scope *all = tree->scopes.items;
    size_t count = tree->scopes.count - 1;
    scope **ranked = (scope **)calloc(count + 1, sizeof(scope *));
    if (!ranked)
        return false;
    for (size_t i = 0; i < count; i++)
        ranked[i] = &all[i + 1];
    qsort((void *)ranked, count, sizeof(scope *), by_time);
    for (size_t i = count; i-- > 0;) {
        ranked[i]->next_sibling = all[ranked[i]->parent].first_child;
        all[ranked[i]->parent].first_child = (uint32_t)(ranked[i] - all);
    }
    free((void *)ranked);
    return true;
}

static void list_children(const scope_tree *tree, uint32_t parent, json_t **list) {
    const scope *all = tree->scopes.items;
    for (uint32_t id = all[parent].first_child; id && json_array_size(*list) < MOST_SCOPES;
         id = all[id].next_sibling) {
        json_append(list, json_pack("{so si si sI sf sf}", "name",
                                    json_text(intern_bytes(&tree->paths, id)), "depth",
                                    (int)all[id].depth, "count", (int)all[id].count, "critical_ns",
                                    (json_int_t)all[id].critical_ns, "flops", all[id].flops,
                                    "hbm_bytes", all[id].hbm_bytes));
        list_children(tree, id, list);
    }
}

json_t *sim_scopes_json(const bir_program *program, const sim_shares *operators,
                        scope_numbers numbers) {
    scope_tree apart, together;
    plant(&apart);
    plant(&together);
    VEC_FOREACH (share, operators)
        add_operator(&apart, bir_string(program, bir_source_at(program, share->source)->label),
                     share);
    if (numbers == SCOPES_TOGETHER && !apart.failed)
        gather(&apart, &together);
    scope_tree *tree = numbers == SCOPES_TOGETHER ? &together : &apart;
    json_t *list = apart.failed || together.failed || !link_children(tree) ? NULL : json_array();
    if (list)
        list_children(tree, 0, &list);
    fell(&apart);
    fell(&together);
    return list;
}

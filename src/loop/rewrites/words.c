#include "loop/rewrites/words.h"

#include <stdio.h>

enum { MOST_BYTES = 128, LONGEST_NAME = 80 };

const char *loop_body_words(loop_tree *tree, const loop_node *body) {
    if (!loop_is_counted(body))
        return "the kernel";
    char *text = scratch_take(&tree->memory, MOST_BYTES);
    snprintf(text, MOST_BYTES, "the loop over '%.*s'", LONGEST_NAME,
             bir_string(tree->program, loop_block(tree, body)->name));
    return text;
}

const char *loop_tensor_words(loop_tree *tree, uint32_t tensor) {
    const bir_tensor *named = &tree->program->tensors.items[tensor];
    const char *name = bir_string(tree->program, named->name);
    size_t length = strcspn(name, ".");
    uint32_t line = bir_source_at(tree->program, named->source)->line;
    char *text = scratch_take(&tree->memory, MOST_BYTES);
    if (line && (length == 0 || strcmp(name, "tile") == 0))
        snprintf(text, MOST_BYTES, "the tile of line %u", line);
    else
        snprintf(text, MOST_BYTES, "'%.*s'", length < LONGEST_NAME ? (int)length : LONGEST_NAME,
                 name);
    return text;
}

void loop_add_name(loop_tree *tree, loop_names *names, uint32_t tensor) {
    const char *name = loop_tensor_words(tree, tensor);
    for (int i = 0; i < names->count; i++) {
        if (strcmp(names->items[i], name) == 0)
            return;
    }
    if (names->count < LOOP_MOST_NAMES)
        names->items[names->count++] = name;
    else
        names->has_more = true;
}

void loop_write_names(const loop_names *names, buffer *text) {
    for (int i = 0; i < names->count; i++) {
        bool is_last = i == names->count - 1 && !names->has_more;
        buffer_format(text, "%s%s", i == 0 ? "" : is_last ? " and " : ", ", names->items[i]);
    }
    buffer_add(text, names->has_more ? " and others" : "");
}

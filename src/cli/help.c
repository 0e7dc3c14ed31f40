/* Three renderings of the same tables: terminal text, roff and a bash script. */
#include "cli/help.h"

#include <string.h>

enum { HELP_COLUMN = 28, LINE_WIDTH = 100 };

static const char about[] = "predict, explain and tune AWS Trainium kernels and graphs";
static const char about_input[] =
    "INPUT is HLO text, HLO protobuf, StableHLO text or BIR JSON, plain or gzipped; a .pt2 file;\n"
    "or FILE.py::FUNCTION, an NKI kernel, whose file is run as Python.\n";

/* The command's next documented option from `*index` on, or NULL. */
static const trn_option_info *next_option(const cli_command *command, size_t *index) {
    const trn_option_info *option;
    while ((option = trn_option_at((*index)++))) {
        if (option->help && trn_option_is_for(option, command->name))
            break;
    }
    return option;
}

static bool takes_value(const trn_option_info *option) {
    return option->value && !option->bare;
}

static void print_usage(const cli_command *command, const char *first, const char *others) {
    for (const char *form = command->usage; *form; form += form[0] == '\n') {
        int length = (int)strcspn(form, "\n");
        printf("%strntune %s %.*s\n", form == command->usage ? first : others, command->name,
               length, form);
        form += length;
    }
}

void cli_print_overview(FILE *out) {
    fprintf(out, "trntune: %s\n\nusage: trntune COMMAND [OPTION...]\n\n", about);
    for (const cli_command *const *command = cli_commands; *command; command++)
        fprintf(out, "  %-9s %s\n", (*command)->name, (*command)->summary);
    fprintf(out, "\n%s`trntune COMMAND --help` lists a command's options.\n", about_input);
}

static void print_wrapped(const char *text, int column) {
    while (*text) {
        int length = (int)strcspn(text, " ");
        if (column >= HELP_COLUMN && column + 1 + length > LINE_WIDTH)
            column = printf("\n") - 1;
        column +=
            printf("%*s%.*s", column < HELP_COLUMN ? HELP_COLUMN - column : 1, "", length, text);
        text += length + (text[length] == ' ');
    }
    putchar('\n');
}

void cli_print_help(const cli_command *command) {
    print_usage(command, "usage: ", "       ");
    printf("\n%s\n\n", command->summary);
    const trn_option_info *option;
    for (size_t i = 0; (option = next_option(command, &i));) {
        int column = printf("  --%s %s", option->name, takes_value(option) ? option->value : "");
        if (column >= HELP_COLUMN)
            column = printf("\n") - 1;
        print_wrapped(option->help, column);
    }
}

static void print_roff(const char *text) {
    fputs("\\&", stdout);
    for (; *text; text++) {
        if (*text == '-' || *text == '\\')
            putchar('\\');
        putchar(*text);
    }
}

void cli_print_man_page(void) {
    printf(".TH TRNTUNE 1 \"\" \"trntune %s\"\n.SH NAME\ntrntune \\- %s\n", trn_version(), about);
    printf(".SH SYNOPSIS\n.nf\n");
    for (const cli_command *const *command = cli_commands; *command; command++)
        print_usage(*command, "", "");
    printf(".fi\n.SH DESCRIPTION\n%s.SH COMMANDS\n", about_input);
    for (const cli_command *const *command = cli_commands; *command; command++) {
        printf(".SS %s\n%s\n", (*command)->name, (*command)->summary);
        const trn_option_info *option;
        for (size_t i = 0; (option = next_option(*command, &i));) {
            printf(".TP\n\\fB\\-\\-");
            print_roff(option->name);
            printf("\\fR \\fI");
            print_roff(takes_value(option) ? option->value : "");
            printf("\\fR\n");
            print_roff(option->help);
            putchar('\n');
        }
    }
    printf(".SH ENVIRONMENT\n.TP\n.B TRNTUNE_PYTHON\nThe interpreter that traces kernels.\n"
           ".SH EXIT STATUS\n0 when done, 1 for bad input or failed work, 2 for bad usage.\n");
}

static void print_choices(const trn_option_info *option) {
    printf("    *' --%s') words='", option->name);
    for (const char *at = option->value; *at; at++)
        putchar(*at == '|' ? ' ' : *at);
    printf("' ;;\n");
}

void cli_print_completion(void) {
    printf("# Completion of trntune for bash, and for zsh after bashcompinit.\n"
           "_trntune() {\n    local words=\n    case \"${COMP_WORDS[1]} $3\" in\n");
    const trn_option_info *option;
    for (size_t i = 0; (option = trn_option_at(i)); i++) {
        if (option->help && takes_value(option) && strchr(option->value, '|'))
            print_choices(option);
    }
    for (const cli_command *const *command = cli_commands; *command; command++) {
        printf("    '%s '*) [[ $2 == -* ]] && words='--help", (*command)->name);
        for (size_t i = 0; (option = next_option(*command, &i));)
            printf(" --%s", option->name);
        printf("' ;;\n");
    }
    printf("    esac\n    ((COMP_CWORD == 1)) && words='--help --version");
    for (const cli_command *const *command = cli_commands; *command; command++)
        printf(" %s", (*command)->name);
    printf("'\n    COMPREPLY=($(compgen -W \"$words\" -- \"$2\"))\n}\n"
           "complete -o default -F _trntune trntune\n");
}

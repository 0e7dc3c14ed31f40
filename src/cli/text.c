/* Cuts and wraps text, and gives amounts their units. */
#include "cli/text.h"

#include <ctype.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>

static void print_bytes(const char *text, size_t length) {
    for (size_t i = 0; i < length; i++)
        putchar(iscntrl((unsigned char)text[i]) ? '?' : text[i]);
}

static bool is_within_character(char byte) {
    return (byte & 0xC0) == 0x80;
}

int cli_print_text(const char *text, size_t width) {
    int printed = 0;
    if (width && strlen(text) > width) {
        text += strlen(text) - width + strlen("...");
        while (is_within_character(*text))
            text++;
        printed = printf("...");
    }
    print_bytes(text, strlen(text));
    return printed + (int)strlen(text);
}

void cli_print_start(const char *text, size_t width) {
    size_t length = strlen(text) > width ? width - strlen("...") : strlen(text);
    while (length && is_within_character(text[length]))
        length--;
    print_bytes(text, length);
    fputs(text[length] ? "..." : "", stdout);
}

void cli_print_wrapped(const char *text, int indent) {
    size_t room = CLI_TEXT_WIDTH - indent;
    while (strlen(text) > room) {
        const char *space = memrchr(text, ' ', room + 1);
        if (!space && !(space = strchr(text, ' ')))
            break;
        print_bytes(text, space - text);
        printf("\n%*s", indent, "");
        text = space + 1;
    }
    cli_print_text(text, 0);
    putchar('\n');
}

cli_text cli_duration(double ns) {
    static const char *const units[] = {"ns", "us", "ms", "s"};
    int unit = 0;
    for (; unit < 3 && ns >= 999.95; unit++)
        ns /= 1000;
    int decimals = unit == 0 ? 0 : ns < 9.9995 ? 3 : ns < 99.995 ? 2 : 1;
    cli_text duration;
    snprintf(duration.text, sizeof duration.text, "%.*f %s", decimals, ns, units[unit]);
    return duration;
}

static cli_text scaled(double value, double base, const char *const units[static 5]) {
    int unit = 0;
    for (; unit < 4 && value >= base; unit++)
        value /= base;
    cli_text text;
    snprintf(text.text, sizeof text.text, "%.4g %s", value, units[unit]);
    return text;
}

cli_text cli_size(double bytes) {
    return scaled(bytes, 1024, (const char *const[]){"B", "KiB", "MiB", "GiB", "TiB"});
}

cli_text cli_flops(double flops) {
    return scaled(flops, 1000, (const char *const[]){"FLOP", "kFLOP", "MFLOP", "GFLOP", "TFLOP"});
}

cli_text cli_percent(double fraction) {
    cli_text percent;
    snprintf(percent.text, sizeof percent.text, "%.0f%%", 100 * fraction);
    return percent;
}

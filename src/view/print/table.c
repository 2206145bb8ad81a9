#include "view/print/table.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>

#include "base/memory.h"
#include "base/text.h"

#define PAGE_WIDTH 132
#define NARROWEST 40
#define FOLD_INDENT 2

struct column {
    char *heading;
    enum table_align align;
    size_t width;
};

struct table {
    struct column *columns;
    size_t column_count, column_capacity;
    /* Each cell is its mark and then its text, packed so that 20,000 lines stay small. */
    FILE *stream;
    char *cells;
    size_t size, cell_count;
};

struct table *table_new(void)
{
    struct table *table = memory_new(1, sizeof(*table));

    table->stream = memory_check(open_memstream(&table->cells, &table->size));
    return table;
}

static void widen(struct column *column, const char *text)
{
    size_t width = text_width(text);

    if (width > column->width)
        column->width = width;
}

void table_add_column(struct table *table, const char *heading, enum table_align align,
                      size_t min_width)
{
    struct column *column =
        memory_append(table->columns, table->column_count, table->column_capacity);

    *column = (struct column){text_for_terminal(heading), align, min_width};
    widen(column, column->heading);
}

void table_add_marked(struct table *table, const char *text, char mark)
{
    char *shown = text_for_terminal(text);

    widen(&table->columns[table->cell_count++ % table->column_count], shown);
    if (fprintf(table->stream, "%c%s%c", mark, shown, '\0') < 0)
        memory_check(NULL);
    free(shown);
}

void table_add_text(struct table *table, const char *text)
{
    table_add_marked(table, text, ' ');
}

void table_take_text(struct table *table, char *text)
{
    table_add_text(table, text ?: "");
    free(text);
}

void table_add_value(struct table *table, enum metric_unit unit, struct value value)
{
    char cell[METRIC_CELL_SIZE];

    table_add_marked(table, metric_format(cell, unit, value), metric_mark(value));
}

void table_add_number(struct table *table, enum metric_unit unit, double number)
{
    table_add_value(table, unit, (struct value){number, .missing = isnan(number) ? "" : NULL});
}

/* Spaces are `owed` until something follows them, so no line ends in any. */
static void print_cell(FILE *out, const struct table *table, size_t index, const char *text,
                       char mark, int *owed)
{
    const struct column *column = &table->columns[index];
    int padding = (int)(column->width - text_width(text));

    *owed += column->align == TABLE_RIGHT ? padding : 0;
    if (*text) {
        fprintf(out, "%*s%s", *owed, "", text);
        *owed = 0;
    }
    if (mark == ' ')
        ++*owed;
    else
        fputc(mark, out);
    *owed += 1 + (column->align == TABLE_LEFT ? padding : 0);
    if (index + 1 == table->column_count) {
        fputc('\n', out);
        *owed = 0;
    }
}

void table_finish(struct table *table, FILE *out)
{
    int owed = 0;

    fclose(table->stream);
    const char *cell = memory_check(table->cells);

    for (size_t i = 0; i < table->column_count; i++) {
        print_cell(out, table, i, table->columns[i].heading, ' ', &owed);
        free(table->columns[i].heading);
    }
    for (size_t i = 0; table->column_count && i < table->cell_count; i++, cell += strlen(cell) + 1)
        print_cell(out, table, i % table->column_count, cell + 1, cell[0], &owed);
    free(table->cells);
    free(table->columns);
    free(table);
}

/* 0 if it isn't a terminal. */
static size_t terminal_width(FILE *out)
{
    struct winsize size;

    if (ioctl(fileno(out), TIOCGWINSZ, &size) || !size.ws_col)
        return 0;
    return size.ws_col < NARROWEST ? NARROWEST : size.ws_col;
}

size_t table_page_width(FILE *out)
{
    size_t width = terminal_width(out);

    return width ? width : PAGE_WIDTH;
}

void table_print_note(FILE *out, const char *format, ...)
{
    size_t width = terminal_width(out);
    char note[2048];

    text_print_arguments(note, format);
    char *shown = text_for_terminal(note), *rest = shown, *space;

    for (size_t room = width;
         width && strlen(rest) > room && (space = memrchr(rest, ' ', room + 1));
         room = width - FOLD_INDENT) {
        fprintf(out, "%.*s\n%*s", (int)(space - rest), rest, FOLD_INDENT, "");
        rest = space + 1;
    }
    fprintf(out, "%s\n", rest);
    free(shown);
}

/* Options that several commands share, as argp children. Their long-only keys are 0x1000 and up. */
#pragma once

#include <argp.h>

#include "base/time_range.h"
#include "cmd/run/child.h"
#include "collect/live.h"
#include "view/print/printer.h"

/* What to count, and for how long. */
struct count_options {
    struct live_options live; /* the command sets `keys` */
    char *require;
    uint64_t duration_ns;         /* 0: until the target ends, or a signal */
    char **command;               /* the arguments left after the options, or NULL */
    struct child_streams streams; /* the command's */
    char *events;                 /* the joined list that live.events points to */
    char *largest_part;           /* what live.topdown_part points to, if it wasn't named */
    struct definitions metrics;   /* and live.metrics, if there are any */
    struct region_request regions[LAYOUT_MAX_REGIONS]; /* and live.regions */
};

/* How rows are summed and printed. */
struct view_options {
    struct print_options print;
    const char *comm;
    const char *output;
    bool offers_exports; /* --format takes the exports too */
};

#define VIEW_OPTION_FORMAT 0x1180 /* the key of --format */

/* Targets, events, --accuracy, --duration, --require, paths and -v, into a struct count_options. */
extern const struct argp count_argp;
/* --function and --between, into a struct count_options. */
extern const struct argp regions_argp;
/* Takes the arguments after the options as the command to run, into a struct count_options. */
extern const struct argp command_argp;
/* --by, --per-thread, --sort, --limit and --comm, into a struct view_options. */
extern const struct argp rows_argp;
/* --format, -j, -x and --output, into a struct view_options. */
extern const struct argp format_argp;
/* --from and --to, into a zeroed struct time_range. */
extern const struct argp range_argp;
/* --debug-dir, into a pointer to a new struct debug_search, which the command frees. */
extern const struct argp debug_files_argp;

/* Fills in the PIDs for `target->user`, or exits with status 2. */
void target_add_processes_of_user(struct target *target, const char *procfs);
/* Adds those of one -M to the list, or exits with status 2. */
void options_add_metrics(struct definitions *metrics, const char *text);

/* The defaults, which a command may change before it parses. */
void count_options_init(struct count_options *options);
void count_options_release(struct count_options *options);
void view_options_init(struct view_options *options);
/* The keys that the source must keep apart for these rows. */
unsigned view_options_keys(const struct view_options *options);

/* Parses --format, -j and -x for a command that lists them among its own options. */
error_t view_options_parse_format(struct view_options *options, int key, char *arg);
/* An argp help filter that ends the help with the columns. */
char *view_options_help(int key, const char *text, void *input);
/* Where results go: --output, or stderr beside a command, or stdout. `failure` must last until the
 * output is closed. */
int view_options_open_output(const struct view_options *options, bool has_command, FILE **out,
                             struct failure *failure);
/* Returns `error`, or else that of a write, whose cause is then in that `failure`. Accepts NULL. */
int view_options_close_output(FILE *out, int error);
/* Whether the options name tasks to count, a command aside. */
bool count_options_have_target(const struct count_options *options);

/* Parses in order, so that a command keeps its own options. Bad usage exits with status 2. */
void options_parse(const struct argp *argp, int argc, char **argv, void *input);
/* These exit with status 2 too, naming `option`. A time must be above zero. */
uint64_t options_time(const char *option, const char *text, uint64_t bare_unit_ns);
uint64_t options_number(const char *option, const char *text, uint64_t min, uint64_t max);
const char *options_folder(const char *option, const char *path);
void options_refuse(const char *format, ...) __attribute__((format(printf, 1, 2), noreturn));

#include <elf.h>
#include <fcntl.h>
#include <langinfo.h>
#include <locale.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "base/text.h"
#include "cmd/commands.h"
#include "cmd/options/options.h"
#include "metric/task_filter.h"
#include "model/profile.h"
#include "recording/recording.h"
#include "symbol/debug_search.h"
#include "view/annotation/annotation.h"

enum {
    OPTION_FUNCTION = 0x100,
    OPTION_MODULE,
    OPTION_BINARY,
    OPTION_NO_SOURCE,
    OPTION_COMM,
    OPTION_ALL,
    OPTION_STDIO,
};

struct annotate_options {
    const char *input, *pids, *tids, *comm;
    struct annotation_request request;
    struct time_range range;
};

static const struct argp_option option_table[] = {
    {"function", OPTION_FUNCTION, "NAME", 0,
     "The function, or a part of its name; by default the hottest", 0},
    {"module", OPTION_MODULE, "NAME", 0, "Look only in this program or library", 0},
    {"binary", OPTION_BINARY, "PATH", 0,
     "Where the program or library is now, an unstripped copy of it, or its debug file", 0},
    {"no-source", OPTION_NO_SOURCE, NULL, 0, "Leave out the source lines", 0},
    {"all", OPTION_ALL, NULL, 0, "Show every instruction, without folding the cold ones", 0},
    {"stdio", OPTION_STDIO, NULL, 0, "Does nothing, as the output is always plain", 0},
    {"input", 'i', "FILE", 0, "The same as FILE", 0},
    {"pid", 'p', "PID[,PID]", 0, "Only samples of these processes", 0},
    {"tid", 't', "TID[,TID]", 0, "Only samples of these threads", 0},
    {"comm", OPTION_COMM, "REGEX", 0, "Only samples of threads with such a name", 0},
    {0},
};

static bool is_program(const char *path, const struct stat *status)
{
    char magic[SELFMAG] = "";
    int fd = S_ISREG(status->st_mode) ? open(path, O_RDONLY | O_CLOEXEC) : -1;
    bool is_elf = read(fd, magic, SELFMAG) == SELFMAG && !memcmp(magic, ELFMAG, SELFMAG);

    file_close(fd);
    return is_elf;
}

/* What looks like a path is one, so that a mistyped file is reported as a file. */
static bool names_recording(const char *argument)
{
    struct stat status;

    if (!stat(argument, &status) && !S_ISDIR(status.st_mode))
        return !is_program(argument, &status);
    return !strcmp(argument, "-") || strchr(argument, '/') || strcasestr(argument, ".json");
}

static const char **text_option(struct annotate_options *options, int key, const char *argument)
{
    if (key == ARGP_KEY_ARG && !options->request.function &&
        (options->input || !names_recording(argument)))
        return &options->request.function;
    switch (key) {
    case OPTION_FUNCTION:
        return &options->request.function;
    case OPTION_MODULE:
        return &options->request.module;
    case OPTION_BINARY:
        return &options->request.binary;
    case OPTION_COMM:
        return &options->comm;
    case 'p':
        return &options->pids;
    case 't':
        return &options->tids;
    case 'i':
    case ARGP_KEY_ARG:
        if (options->input)
            options_refuse("annotate reads one recording; name a function with --function");
        return &options->input;
    default:
        return NULL;
    }
}

static error_t parse_option(int key, char *arg, struct argp_state *state)
{
    struct annotate_options *options = state->input;
    const char **text = text_option(options, key, arg);

    if (text) {
        *text = key == OPTION_MODULE ? text_trim(arg) : arg;
    } else if (key == OPTION_NO_SOURCE) {
        options->request.no_source = true;
    } else if (key == OPTION_ALL) {
        options->request.fold = false;
    } else if (key == ARGP_KEY_INIT) {
        state->child_inputs[0] = &options->range;
        state->child_inputs[1] = &options->request.search;
    } else if (key != OPTION_STDIO) {
        return ARGP_ERR_UNKNOWN;
    }
    return 0;
}

static int read_profile(struct profile **profile, const struct annotate_options *options,
                        struct failure *failure)
{
    const char *path = options->input ? options->input : RECORDING_DEFAULT_PATH;
    struct task_filter *filter = NULL;
    struct source *source = NULL;
    struct snapshot *snapshot;
    int result = task_filter_new(&filter, options->pids, options->tids, options->comm, failure);

    if (!result)
        result = recording_open(&source, path, &options->range, failure);
    while (!result && (result = source->ops->next(source, &snapshot, failure)) > 0) {
        result = task_filter_add_profile(filter, profile, snapshot->profile, failure);
        snapshot_free(snapshot);
    }
    if (source) {
        warnings_print(&source->warnings);
        source->ops->close(source);
    }
    task_filter_free(filter);
    if (!result && !profile_total(*profile).samples)
        return fail(failure, ENODATA, "'%s' holds no samples%s", path,
                    *profile ? " of those tasks at that time" : ": 'bpfpmu record' takes them");
    return result;
}

static int print(const struct annotation *annotation, const char *event, struct failure *failure)
{
    const char *no_colour = getenv("NO_COLOR");

    annotation_print(annotation, event, isatty(STDOUT_FILENO) && !(no_colour && *no_colour),
                     stdout);
    if (fflush(stdout) || ferror(stdout))
        return fail(failure, errno, "can't write the annotation: %s", strerror(errno));
    return 0;
}

int annotate_main(int argc, char **argv)
{
    static const struct argp_child children[] = {
        {.argp = &range_argp}, {.argp = &debug_files_argp}, {0}};
    static const struct argp argp = {
        .options = option_table,
        .parser = parse_option,
        .args_doc = "[FILE] [FUNCTION]",
        .doc = "Shows a function of a recording (" RECORDING_DEFAULT_PATH ") as source lines and "
               "instructions, with their samples and branch outcomes. Needs llvm-objdump and the "
               "sampled binary, but no privileges.",
        .children = children,
    };
    struct annotate_options options = {.request.fold = true};
    struct annotation *annotation = NULL;
    struct profile *profile = NULL;
    struct failure failure;

    options_parse(&argp, argc, argv, &options);
    setlocale(LC_CTYPE, "");
    options.request.ascii = strcmp(nl_langinfo(CODESET), "UTF-8") != 0;
    int error = read_profile(&profile, &options, &failure);
    if (!error)
        error = annotation_new(&annotation, profile, &options.request, &failure);
    warnings_print(debug_search_warnings(options.request.search));
    if (!error)
        error = print(annotation, profile->setup.event, &failure);
    annotation_free(annotation);
    profile_free(profile);
    debug_search_free(options.request.search);
    return error ? failure_report(&failure) : EXIT_SUCCESS;
}

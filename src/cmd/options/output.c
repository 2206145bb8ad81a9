/* Where results go: an output file, behind a stream for the printers. */
#include <stdlib.h>
#include <unistd.h>

#include "base/memory.h"
#include "base/output_file.h"
#include "cmd/options/options.h"

struct stream {
    struct output_file *file;
    int error;
    struct failure cause;
    struct failure *report; /* gets the cause at closing, as stdio passes on only errno */
};

static ssize_t write_stream(void *cookie, const char *bytes, size_t count)
{
    struct stream *stream = cookie;

    if (!stream->error)
        stream->error = output_file_append(stream->file, bytes, count, &stream->cause);
    return stream->error ? 0 : (ssize_t)count;
}

static int close_stream(void *cookie)
{
    struct stream *stream = cookie;
    int error = stream->error;

    if (error)
        *stream->report = stream->cause;
    output_file_close(stream->file);
    free(stream);
    return error ? EOF : 0;
}

int view_options_open_output(const struct view_options *options, bool has_command, FILE **out,
                             struct failure *failure)
{
    const char *path = options->output ?: has_command ? "/dev/stderr" : "-";
    struct output_file *file;
    int error = output_file_create(&file, path, OUTPUT_RESULTS, NULL, failure);

    if (error)
        return error;
    struct stream *stream = memory_new(1, sizeof(*stream));
    int fd = output_file_descriptor(file);

    *stream = (struct stream){.file = file, .report = failure};
    *out = memory_check(fopencookie(
        stream, "w", (cookie_io_functions_t){.write = write_stream, .close = close_stream}));
    /* Printers ask fileno(3) for the terminal and its width. */
    (*out)->_fileno = fd;
    /* So that a line is written whole, whatever the command prints meanwhile. */
    if (fd == STDERR_FILENO || isatty(fd))
        setvbuf(*out, NULL, _IOLBF, 0);
    return 0;
}

int view_options_close_output(FILE *out, int error)
{
    return out && fclose(out) ? error ?: -EIO : error;
}

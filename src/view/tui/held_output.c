#include "view/tui/held_output.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/memory.h"

#define KEPT_BYTES (64 << 10)

struct held_output {
    int read_end, write_end; /* with both open, a command that closes its own wakes nobody */
    char *text;              /* room for what is kept, and for one full pipe after it */
    size_t length, pipe_size;
    bool is_cut;
};

int held_output_open(struct held_output **result, struct failure *failure)
{
    struct held_output *output;
    int ends[2];

    if (pipe2(ends, O_CLOEXEC))
        return fail(failure, errno, "can't make a pipe for the command's output: %m");
    fcntl(ends[0], F_SETFL, O_NONBLOCK);
    *result = output = memory_new(1, sizeof(*output));
    output->read_end = ends[0];
    output->write_end = ends[1];
    output->pipe_size = fcntl(ends[0], F_GETPIPE_SZ);
    output->text = memory_new(KEPT_BYTES + output->pipe_size, 1);
    return 0;
}

int held_output_write_end(const struct held_output *output)
{
    return output->write_end;
}

int held_output_fd(const struct held_output *output)
{
    return output ? output->read_end : -1;
}

void held_output_take(struct held_output *output)
{
    ssize_t got =
        output ? read(output->read_end, output->text + output->length, output->pipe_size) : 0;

    if (got <= 0)
        return;
    output->length += got;
    if (output->length > KEPT_BYTES) {
        memmove(output->text, output->text + output->length - KEPT_BYTES, KEPT_BYTES);
        output->length = KEPT_BYTES;
        output->is_cut = true;
    }
}

static void print(const struct held_output *output)
{
    const char *cut_line_end = output->is_cut ? memchr(output->text, '\n', output->length) : NULL;
    size_t skipped = cut_line_end ? cut_line_end + 1 - output->text : 0;

    fwrite(output->text + skipped, 1, output->length - skipped, stdout);
    fflush(stdout);
    if (output->is_cut)
        failure_warn("that was only the last %d KiB of the command's output", KEPT_BYTES >> 10);
}

void held_output_close(struct held_output *output)
{
    if (!output)
        return;
    held_output_take(output);
    print(output);
    close(output->read_end);
    close(output->write_end);
    free(output->text);
    free(output);
}

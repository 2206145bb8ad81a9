#include "recording/jsonl/line_file.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zlib.h>

#include "base/file.h"
#include "base/memory.h"

#define CHUNK_BYTES 65536
#define FIRST_CHUNK_BYTES 1024
#define BUFFER_BYTES (LINE_MAX_BYTES + CHUNK_BYTES)
#define TYPE_PREFIX "{\"type\":"
#define TYPE_SIZE 32
#define BYTE_ORDER_MARK "\xef\xbb\xbf"

struct line_file {
    int fd;
    char *name;
    off_t size; /* at opening */
    struct line_place current, next;
    size_t chunk_bytes; /* small after a seek, which may be for one line */
    char *buffer;
    size_t start, end; /* of what is buffered from `next` on */
    char *text;        /* the current line, in the buffer */
    size_t length;
    bool terminated;
    struct node_parser *parser;
    const struct node *parsed;
    char type[TYPE_SIZE];
};

/* Stops at a line that is too long, so endless junk is refused instead of filling the disk. */
static int copy_lines(gzFile in, FILE *copy, char *buffer)
{
    size_t unbroken = 0;
    int length, error;

    while (unbroken <= LINE_MAX_BYTES && (length = gzread(in, buffer, CHUNK_BYTES)) > 0) {
        if (!fwrite(buffer, length, 1, copy))
            return -errno;
        unbroken = memchr(buffer, '\n', length) ? 0 : unbroken + length;
    }
    gzerror(in, &error);
    if (error && error != Z_BUF_ERROR) /* that one is a file cut short */
        return error == Z_ERRNO ? -errno : -EBADMSG;
    return fflush(copy) ? -errno : 0;
}

static int spool(struct line_file *file, struct failure *failure)
{
    gzFile in = memory_check(gzdopen(file->fd, "rb"));
    FILE *copy = tmpfile();
    int error = copy ? copy_lines(in, copy, file->buffer) : -errno;

    gzclose(in);
    file->fd = copy ? fcntl(fileno(copy), F_DUPFD_CLOEXEC, 0) : -1;
    if (copy)
        fclose(copy);
    if (error == -EBADMSG)
        return fail(failure, EBADMSG, "%s: the compressed data is damaged", file->name);
    if (error)
        return fail(failure, -error, "can't copy %s to a temporary file: %s", file->name,
                    strerror(-error));
    return 0;
}

static int open_seekable(struct line_file *file, const char *path, struct failure *failure)
{
    struct stat status;
    char magic[2] = "";

    file->fd = path ? open(path, O_RDONLY | O_CLOEXEC) : fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0);
    if (file->fd < 0 || fstat(file->fd, &status))
        return fail(failure, errno, "can't open %s: %s%s", file->name, strerror(errno),
                    errno == ENOENT ? "; 'bpfpmu record' makes a recording" : "");
    if (S_ISDIR(status.st_mode))
        return fail(failure, EISDIR, "%s is a directory, not a recording", file->name);
    if (isatty(file->fd))
        return fail(failure, EINVAL, "%s is a terminal, not a recording", file->name);
    if (!S_ISREG(status.st_mode) ||
        (pread(file->fd, magic, sizeof(magic), 0) > 0 && !memcmp(magic, "\x1f\x8b", sizeof(magic))))
        return spool(file, failure);
    return 0;
}

int line_file_open(struct line_file **out, const char *path, struct failure *failure)
{
    struct line_file *file = memory_new(1, sizeof(*file));
    bool named = strcmp(path, "-") != 0;

    file->name = memory_strdup(named ? path : "standard input");
    file->buffer = memory_resize(NULL, BUFFER_BYTES + 1, 1);
    file->parser = node_parser_new();
    file->chunk_bytes = FIRST_CHUNK_BYTES;
    int error = open_seekable(file, named ? path : NULL, failure);
    struct stat status;

    if (error) {
        line_file_close(file);
        return error;
    }
    file->size = fstat(file->fd, &status) ? 0 : status.st_size;
    *out = file;
    return 0;
}

void line_file_close(struct line_file *file)
{
    if (!file)
        return;
    file_close(file->fd);
    node_parser_free(file->parser);
    free(file->buffer);
    free(file->name);
    free(file);
}

const char *line_file_name(const struct line_file *file)
{
    return file->name;
}

bool line_file_is_growing(const struct line_file *file)
{
    bool held = flock(file->fd, LOCK_SH | LOCK_NB) && errno == EWOULDBLOCK;

    flock(file->fd, LOCK_UN);
    return held;
}

struct line_place line_file_place(const struct line_file *file)
{
    return file->next;
}

struct line_place line_file_current(const struct line_file *file)
{
    return file->current;
}

double line_file_share_read(const struct line_file *file)
{
    return file->next.offset < file->size ? (double)file->next.offset / (double)file->size : 1;
}

/* Parsing changes the lines in the buffer, so only those still ahead can be used. */
void line_file_seek(struct line_file *file, struct line_place place)
{
    off_t ahead = place.offset - file->next.offset;

    if (ahead >= 0 && ahead <= (off_t)(file->end - file->start)) {
        file->start += ahead;
    } else {
        file->start = file->end = 0;
        file->chunk_bytes = FIRST_CHUNK_BYTES;
    }
    file->next = place;
}

int line_file_blame(const struct line_file *file, int error, struct failure *failure)
{
    struct failure cause = *failure;

    return fail(failure, -error, "%s, line %zu: %s", file->name, file->next.number, cause.message);
}

/* Returns the bytes added to the buffer, or a negative errno. */
static ssize_t refill(struct line_file *file)
{
    size_t held = file->end - file->start;

    memmove(file->buffer, file->buffer + file->start, held);
    ssize_t added =
        pread(file->fd, file->buffer + held, file->chunk_bytes, file->next.offset + held);

    file->chunk_bytes = MIN(4 * file->chunk_bytes, CHUNK_BYTES);
    file->start = 0;
    file->end = held + (added > 0 ? added : 0);
    return added < 0 ? -errno : added;
}

static int read_line(struct line_file *file, struct failure *failure)
{
    const char *newline;
    ssize_t added = 1;

    while (!(newline = memchr(file->buffer + file->start, '\n', file->end - file->start)) &&
           file->end - file->start <= LINE_MAX_BYTES && (added = refill(file)) > 0)
        continue;
    if (added < 0)
        return fail(failure, (int)-added, "can't read %s: %s", file->name, strerror((int)-added));
    file->text = file->buffer + file->start;
    file->terminated = newline;
    file->length = newline ? (size_t)(newline - file->text) : file->end - file->start;
    if (!newline && !file->length)
        return 0;
    file->text[file->length] = '\0';
    file->start += file->length + file->terminated;
    file->current = file->next;
    file->next.offset += (off_t)(file->length + file->terminated);
    file->next.number++;
    if (file->length > LINE_MAX_BYTES)
        return line_file_blame(
            file,
            fail(failure, EINVAL, "it is longer than 1 MiB, the limit for a recording's line"),
            failure);
    return 1;
}

static int parse(struct line_file *file, struct failure *failure)
{
    if (file->next.number == 1 && !strncmp(file->text, "PERFILE", strlen("PERFILE")))
        return fail(failure, EINVAL,
                    "this is perf's data, not a bpfpmu recording; use 'perf report'");
    if (file->next.number == 1 && *file->text != '{')
        return fail(failure, EINVAL, "this isn't a bpfpmu recording, which is JSON Lines in UTF-8");
    return node_parse(file->parser, file->text, file->length, &file->parsed, failure);
}

int line_file_parse(struct line_file *file, const struct node **line, struct failure *failure)
{
    int error = file->parsed ? 0 : parse(file, failure);

    *line = file->parsed;
    return error ? line_file_blame(file, error, failure) : 0;
}

/* Finding the intervals of a long recording takes only each line's type, which bpfpmu puts first.
 */
static bool peek_type(struct line_file *file)
{
    if (!file->terminated || strncmp(file->text, TYPE_PREFIX, strlen(TYPE_PREFIX)) != 0)
        return false;
    const char *type = file->text + strlen(TYPE_PREFIX);
    size_t length = 0;

    type += *type == ' ';
    if (*type++ != '"')
        return false;
    for (; length + 1 < TYPE_SIZE && type[length] >= '_' && type[length] <= 'z'; length++)
        file->type[length] = type[length];
    file->type[length] = '\0';
    return type[length] == '"';
}

/* Returns whether anything is left. */
static bool skip_blanks(struct line_file *file)
{
    if (*file->text == '{')
        return true;
    size_t mark = strncmp(file->text, BYTE_ORDER_MARK, 3) ? 0 : 3;
    size_t blanks = mark + strspn(file->text + mark, " \t\r");

    file->text += blanks;
    file->length -= blanks;
    return file->length;
}

int line_file_next(struct line_file *file, const char **type, struct failure *failure)
{
    const struct node *line;
    int result;

    file->parsed = NULL;
    while ((result = read_line(file, failure)) > 0 && !skip_blanks(file))
        continue;
    *type = file->type;
    if (result <= 0 || peek_type(file))
        return result;
    result = line_file_parse(file, &line, failure);
    if (result)
        return !file->terminated && file->next.number > 1 ? 0 : result;
    *type = node_text(node_get(line, "type"));
    if (*type)
        return 1;
    return line_file_blame(
        file, fail(failure, EINVAL, "it has no \"type\", so it isn't of a bpfpmu recording"),
        failure);
}

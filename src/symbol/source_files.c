#include "symbol/source_files.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/memory.h"
#include "base/text.h"
#include "symbol/regular_file.h"

struct source_file {
    struct source_file *next;
    char *path, *text;
    char **lines;
    size_t count, capacity;
};

struct source_files {
    struct source_file *first;
    size_t bytes; /* of all files, which SOURCE_MAX_BYTES limits */
};

struct source_files *source_files_new(void)
{
    return memory_new(1, sizeof(struct source_files));
}

void source_files_free(struct source_files *files)
{
    if (!files)
        return;
    for (struct source_file *file = files->first, *next; file; file = next) {
        next = file->next;
        free(file->path);
        free(file->text);
        free(file->lines);
        free(file);
    }
    free(files);
}

/* No more than its stated size, so nothing of a file such as /proc/kmsg, which a read changes. */
static char *read_text(struct source_files *files, const char *path)
{
    int fd = regular_file_open(-1, path, true);
    struct stat status;
    char *text = NULL;

    if (fd < 0)
        return NULL;
    if (!fstat(fd, &status) && status.st_size) {
        size_t size = MIN((size_t)status.st_size, SOURCE_MAX_BYTES - files->bytes);

        text = memory_new(size + 1, 1);
        files->bytes += size;
        if (read(fd, text, size) < 0)
            *text = '\0';
    }
    close(fd);
    return text;
}

static const struct source_file *load(struct source_files *files, const char *path)
{
    struct source_file *file = memory_new(1, sizeof(*file));

    file->path = memory_strdup(path);
    file->text = read_text(files, path);
    for (char *rest = file->text; rest;)
        *memory_append(file->lines, file->count, file->capacity) = text_trim(strsep(&rest, "\n"));
    file->next = files->first;
    return files->first = file;
}

const char *source_files_line(struct source_files *files, const char *path, int number)
{
    const struct source_file *file = files->first;

    while (file && strcmp(file->path, path) != 0)
        file = file->next;
    if (!file)
        file = load(files, path);
    return number > 0 && (size_t)number <= file->count ? file->lines[number - 1] : "";
}

#include "base/file.h"

#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/memory.h"
#include "base/text.h"

char *file_read(const char *path_format, ...)
{
    char path[PATH_MAX], *text = NULL;
    size_t capacity = 0;

    text_print_arguments(path, path_format);

    FILE *file = fopen(path, "re");
    if (!file)
        return NULL;
    ssize_t length = getdelim(&text, &capacity, '\0', file);
    int error = ferror(file) ? errno : 0;
    fclose(file);
    if (length < 0 || error) {
        free(text);
        errno = error;
        return error ? NULL : memory_strdup("");
    }
    text_trim(text);
    return text;
}

void file_close(int fd)
{
    if (fd >= 0)
        close(fd);
}

/* Descriptors, and small text files such as those of sysfs and procfs. */
#pragma once

/* The contents of the file at a printf-style path, without trailing white space, for the caller to
 * free. NULL, with errno set, if the file can't be read. */
char *file_read(const char *path_format, ...) __attribute__((format(printf, 1, 2)));
/* Accepts a negative `fd`. */
void file_close(int fd);

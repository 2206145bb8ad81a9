/* Writes to a pipe or a terminal whose reader may stall, without holding up the end of a run. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

/* Until it is called with NULL, a write fails once `should_end` has been true for a second in which
 * the reader took nothing. It holds for the whole process, as the signals that end a run do. */
void stalled_reader_give_up_when(bool (*should_end)(void *context, bool is_patient), void *context);
/* As write(2), with ETIMEDOUT for giving up. A patient write is one whose loss would cost more than
 * a late end. */
ssize_t stalled_reader_write(int fd, const void *bytes, size_t count, bool is_patient);

/* Text that may be longer than a line. */
#pragma once

#include "view/tui/pen.h"

/* The next line of `*text` that fits `width` columns, for the caller to free; NULL at the end. A
 * word that is longer than a line gets its own line. */
char *paragraph_next_line(const char **text, int width);
int paragraph_height(const char *text);
/* Across the screen from line `y`. Returns the next free line. */
int paragraph_draw(int y, enum ink ink, const char *text);
/* Fills the pen with a reason. A long reason is cut to its cause, and points to the help. */
void paragraph_abridge(struct pen pen, enum ink ink, const char *reason);

/* Shows long work on a line of the terminal, which is cleared when the work ends. */
#pragma once

/* Does nothing unless standard error is a terminal. */
void progress_line_start(void);
void progress_line_stop(void);

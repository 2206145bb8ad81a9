/* Keeps the tail of what a command writes while the screen is up, to print afterwards. */
#pragma once

#include "base/failure.h"

struct held_output;

int held_output_open(struct held_output **output, struct failure *failure);
/* For the command to write to. held_output_close closes the descriptor. */
int held_output_write_end(const struct held_output *output);

/* Prints what is held. This function and the next two accept NULL. */
void held_output_close(struct held_output *output);
/* Readable when there is something to take; -1 for NULL. */
int held_output_fd(const struct held_output *output);
/* Never waits. */
void held_output_take(struct held_output *output);

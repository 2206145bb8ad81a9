/* How far a long piece of work has come. The work tells, and a command may listen. */
#pragma once

/* NULL to stop listening. */
void progress_listen(void (*listener)(const char *work, double share));
/* Cheap enough for an inner loop. A `share` of 1 ends the work. */
void progress_tell(const char *work, double share);

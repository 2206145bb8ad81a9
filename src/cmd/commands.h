/* Each command takes its own arguments, with argv[0] naming it, and returns the exit status. */
#pragma once

int annotate_main(int argc, char **argv);
int compare_main(int argc, char **argv);
int doctor_main(int argc, char **argv);
int list_main(int argc, char **argv);
int record_main(int argc, char **argv);
int report_main(int argc, char **argv);
int serve_main(int argc, char **argv);
int stat_main(int argc, char **argv);
int top_main(int argc, char **argv);

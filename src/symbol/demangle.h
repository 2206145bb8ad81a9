/* C++ and Rust names as their programmers wrote them. For the main thread only. */
#pragma once

/* The result has no parameter types, so overloads share a name. A name that isn't mangled, or
 * would take too much room or time, is copied. The caller frees the result. */
char *demangle(const char *name);
/* What demangle() leaves off the end of a C++ name, such as "(int) const [clone .cold]"; or "". The
 * caller frees the result. */
char *demangle_parameters(const char *name);

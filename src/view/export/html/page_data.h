/* What the web page shows, as the JSON that page.js reads. */
#pragma once

#include <jansson.h>

#include "view/export/writers.h"

json_t *page_data_new(const struct export_job *job);
